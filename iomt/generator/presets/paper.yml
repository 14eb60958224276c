# The rules of SynIoMT2026, for the 19 classes of CICIoMT2024.
#
# `reported` holds what Alkhodaidi, Alhalabi and Almasre (2026, doi:10.32604/cmc.2026.081665) state
# in sections 4.2 and 5. `ours` fills what they leave open. The fields are those of `Signature` in
# signatures.py. The weights are ours; they keep the order that the text gives for Figure 7.

Benign:
  family: Benign
  reported: {rate: 69, packets: 338, size: 340, smallest: 42, largest: 1514, protocols: {TCP: 0.81, UDP: 0.19}}
  ours:
    flags: {syn: 0.05, fin: 0.05, rst: 0.01, psh: 0.4, ack: 0.9, ece: 0.002, cwr: 0.002}
    services: {HTTP: 0.05, HTTPS: 0.25, DNS: 0.1, DHCP: 0.005}

ARP_Spoofing:
  family: Spoofing
  reported: {size: 482, smallest: 42, largest: 1514, arp_indicator: true}
  ours:
    weight: 40
    rate: 120
    packets: 400
    protocols: {TCP: 0.6, UDP: 0.4}
    flags: {syn: 0.03, fin: 0.02, psh: 0.3, ack: 0.9}
    services: {HTTPS: 0.3, DNS: 0.05}

MQTT-DDoS-Connect_Flood:
  family: MQTT
  reported: {protocols: {TCP: 1}, flags: {ack: 0.55, syn: 0.27}}
  ours: {weight: 20, rate: 200, packets: 10, size: 70, smallest: 54, largest: 110}
MQTT-DoS-Connect_Flood:
  family: MQTT
  reported: {protocols: {TCP: 1}, flags: {ack: 0.58, syn: 0.30}}
  ours: {weight: 5, rate: 100, packets: 10, size: 70, smallest: 54, largest: 110}
MQTT-DDoS-Publish_Flood:
  family: MQTT
  reported: {protocols: {TCP: 1}, flags: {psh: 0.42, ack: 0.38}}
  ours: {weight: 5, rate: 200, packets: 150, size: 280, smallest: 66, largest: 1514}
MQTT-DoS-Publish_Flood:
  family: MQTT
  reported: {protocols: {TCP: 1}, flags: {psh: 0.45, ack: 0.40}}
  ours: {weight: 10, rate: 100, packets: 150, size: 280, smallest: 66, largest: 1514}
MQTT-Malformed_Data:
  family: MQTT
  reported: {protocols: {TCP: 1}, flags: {psh: 0.35, ack: 0.40}}
  ours: {weight: 5, rate: 100, packets: 200, size: 220, smallest: 66, largest: 1514}

Recon-OS_Scan:
  family: Recon
  reported: {protocols: {TCP: 1}, flags: {syn: 0.50, ack: 0.37}}
  ours: {weight: 50, rate: 140, packets: 2, size: 62, smallest: 54, largest: 120}
# Section 5 puts all reconnaissance on TCP, and section 4.2 puts the ping sweep on ICMP.
Recon-Ping_Sweep:
  family: Recon
  reported: {rate: 139, size: 179, largest: 1046, protocols: {ICMP: 1}}
  ours: {weight: 50, packets: 2, smallest: 42}
Recon-Port_Scan:
  family: Recon
  reported: {rate: 144, protocols: {TCP: 1}, flags: {syn: 0.63, rst: 0.32}}
  ours: {weight: 60, packets: 2, size: 60, smallest: 54, largest: 120}
Recon-VulScan:
  family: Recon
  reported: {protocols: {TCP: 1}, flags: {syn: 0.42, ack: 0.39, psh: 0.15}}
  ours: {weight: 3, rate: 100, packets: 10, size: 110, smallest: 54, largest: 1514, services: {HTTP: 0.1}}

# The paper gives no rate for a flood from one source. Ours is half of the distributed flood's.
TCP_IP-DDoS-ICMP:
  family: DDoS
  reported: {size: 60, largest: 98, protocols: {ICMP: 1}}
  ours: {weight: 700, rate: 300, packets: 2, smallest: 42}
TCP_IP-DDoS-SYN:
  family: DDoS
  reported: {rate: 224, protocols: {TCP: 1}, flags: {syn: 0.9999}}
  ours: {weight: 1000, packets: 2, size: 60, smallest: 54, largest: 74}
TCP_IP-DDoS-TCP:
  family: DDoS
  reported: {rate: 281, protocols: {TCP: 1}, flags: {}}
  ours: {weight: 950, packets: 2, size: 60, smallest: 54, largest: 74}
TCP_IP-DDoS-UDP:
  family: DDoS
  reported: {rate: 519, size: 353, protocols: {UDP: 1}}
  ours: {weight: 800, packets: 300, smallest: 42, largest: 1514}
TCP_IP-DoS-ICMP:
  family: DoS
  reported: {protocols: {ICMP: 1}}
  ours: {weight: 300, rate: 150, packets: 2, size: 60, smallest: 42, largest: 98}
TCP_IP-DoS-SYN:
  family: DoS
  reported: {protocols: {TCP: 1}, flags: {syn: 0.9999}}
  ours: {weight: 400, rate: 112, packets: 2, size: 60, smallest: 54, largest: 74}
TCP_IP-DoS-TCP:
  family: DoS
  reported: {protocols: {TCP: 1}, flags: {}}
  ours: {weight: 350, rate: 140, packets: 2, size: 60, smallest: 54, largest: 74}
TCP_IP-DoS-UDP:
  family: DoS
  reported: {protocols: {UDP: 1}}
  ours: {weight: 350, rate: 260, packets: 300, size: 353, smallest: 42, largest: 1514}

# The 19 attacks that bring SynIoMT2026 to the 37 of the paper's platform. The paper does not name
# them. The choice, from the threats that the four papers and their datasets describe, and every
# number here are ours. None is calibrated on captured traffic.

DDoS-HTTP_Flood:
  family: DDoS
  ours:
    {weight: 40, rate: 350, packets: 12, size: 240, smallest: 54, largest: 900, protocols: {TCP: 1},
     flags: {syn: 0.15, fin: 0.1, psh: 0.3, ack: 0.85}, services: {HTTP: 1}}

DDoS-Slowloris:
  family: DDoS
  ours:
    {weight: 10, rate: 8, packets: 40, size: 80, smallest: 54, largest: 300, protocols: {TCP: 1},
     flags: {syn: 0.1, psh: 0.45, ack: 0.9}, services: {HTTP: 1}}

DDoS-Smurf:
  family: DDoS
  ours:
    {weight: 40, rate: 450, packets: 200, size: 98, smallest: 74, largest: 106, protocols: {ICMP: 1}}

Recon-FIN_Scan:
  family: Recon
  ours:
    {weight: 5, rate: 130, packets: 2, size: 56, smallest: 54, largest: 60, protocols: {TCP: 1},
     flags: {fin: 0.6, rst: 0.4, ack: 0.4}}

Recon-UDP_Scan:
  family: Recon
  ours:
    {weight: 5, rate: 60, packets: 2, size: 70, smallest: 42, largest: 200, protocols: {UDP: 0.65, ICMP: 0.35},
     services: {DNS: 0.05}}

Recon-XMAS_Scan:
  family: Recon
  ours:
    {weight: 5, rate: 130, packets: 2, size: 56, smallest: 54, largest: 60, protocols: {TCP: 1},
     flags: {fin: 0.6, psh: 0.6, rst: 0.4, ack: 0.4}}

Spoofing-Data_Alteration:
  family: Spoofing
  ours:
    {weight: 5, rate: 70, packets: 340, size: 330, smallest: 54, largest: 1514, protocols: {TCP: 0.9, ARP: 0.1},
     flags: {psh: 0.5, ack: 0.95}}

Spoofing-Man_in_the_Middle:
  family: Spoofing
  ours:
    {weight: 8, rate: 130, packets: 600, size: 380, smallest: 42, largest: 1514, protocols: {TCP: 0.6, UDP: 0.2, ARP: 0.2},
     flags: {psh: 0.35, ack: 0.9}, services: {HTTPS: 0.3, DNS: 0.3}}

Injection-False_Data:
  family: Injection
  ours:
    {weight: 4, rate: 30, packets: 60, size: 150, smallest: 66, largest: 400, protocols: {TCP: 1},
     flags: {syn: 0.05, psh: 0.6, ack: 0.95}}

Injection-SQL:
  family: Injection
  ours:
    {weight: 4, rate: 40, packets: 14, size: 420, smallest: 54, largest: 1514, protocols: {TCP: 1},
     flags: {syn: 0.12, fin: 0.12, psh: 0.35, ack: 0.9}, services: {HTTP: 0.9}}

Injection-Upload:
  family: Injection
  ours:
    {weight: 3, rate: 180, packets: 500, size: 1050, smallest: 54, largest: 1514, protocols: {TCP: 1},
     flags: {syn: 0.01, psh: 0.2, ack: 0.99}, services: {HTTP: 0.9}}

Injection-XSS:
  family: Injection
  ours:
    {weight: 3, rate: 30, packets: 14, size: 480, smallest: 54, largest: 1514, protocols: {TCP: 1},
     flags: {syn: 0.12, fin: 0.12, psh: 0.35, ack: 0.9}, services: {HTTP: 0.9}}

Malware-Backdoor:
  family: Malware
  ours:
    {weight: 2, rate: 5, packets: 150, size: 130, smallest: 54, largest: 700, protocols: {TCP: 1},
     flags: {psh: 0.5, ack: 1}}

Malware-Botnet:
  family: Malware
  ours:
    {weight: 6, rate: 25, packets: 30, size: 100, smallest: 54, largest: 400, protocols: {TCP: 0.8, UDP: 0.2},
     flags: {syn: 0.3, psh: 0.25, ack: 0.65}, services: {Telnet: 0.4, IRC: 0.3, DNS: 0.6}}

Malware-Exfiltration:
  family: Malware
  ours:
    {weight: 2, rate: 220, packets: 3000, size: 1200, smallest: 54, largest: 1514, protocols: {TCP: 0.9, UDP: 0.1},
     flags: {psh: 0.15, ack: 1}, services: {HTTPS: 0.8, SMTP: 0.05, DNS: 0.8}}

Malware-Ransomware:
  family: Malware
  ours:
    {weight: 2, rate: 260, packets: 1500, size: 800, smallest: 54, largest: 1514, protocols: {TCP: 1},
     flags: {syn: 0.03, psh: 0.45, ack: 0.97}, services: {HTTPS: 0.1}}

Access-Device_Hijacking:
  family: Access
  ours:
    {weight: 2, rate: 20, packets: 80, size: 180, smallest: 54, largest: 800, protocols: {TCP: 1},
     flags: {syn: 0.05, rst: 0.1, psh: 0.5, ack: 0.9}, services: {Telnet: 0.3}}

Access-Password_Guessing:
  family: Access
  ours:
    {weight: 6, rate: 90, packets: 10, size: 200, smallest: 54, largest: 700, protocols: {TCP: 1},
     flags: {syn: 0.2, fin: 0.2, psh: 0.2, ack: 0.9}, services: {HTTP: 0.9}}

Access-SSH_Brute_Force:
  family: Access
  ours:
    {weight: 6, rate: 45, packets: 26, size: 160, smallest: 54, largest: 1100, protocols: {TCP: 1},
     flags: {syn: 0.08, fin: 0.08, psh: 0.5, ack: 0.95}, services: {SSH: 1}}

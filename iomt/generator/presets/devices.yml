# Where each device's normal traffic lies within a preset's benign class. The profiles are ours, and
# no real device was measured. `rate` and `size` are ranks, from 0 (the slowest, the smallest) to 1;
# `udp` is the share of UDP packets.

glucose-monitor: {rate: 0.15, size: 0.55, udp: 0.0}
infusion-pump: {rate: 0.5, size: 0.35, udp: 0.0}
wearable-cardiac-device: {rate: 0.8, size: 0.3, udp: 0.3}
pacemaker: {rate: 0.1, size: 0.15, udp: 0.0}
patient-monitor: {rate: 0.85, size: 0.85, udp: 0.5}
ventilator: {rate: 0.55, size: 0.8, udp: 0.0}

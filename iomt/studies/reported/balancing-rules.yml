# Alkhodaidi et al. (2026) on the structure of their synthetic set, as reported. Our generator's
# values stand beside them, without a verdict.
study: balancing
dataset: syniomt2026
claims:
  - id: rules-sizes-correlate
    claim: Lowest correlation among the six packet-size features of SynIoMT2026
    where: Figure 8
    note: The paper gives no rule for the spread of sizes. Ours simulates ten packets per row.
    reported: 0.54
    descriptive: true
  - id: rules-tcp-udp
    claim: Correlation of TCP with UDP in SynIoMT2026
    where: Figure 8
    note: It depends on the class mix, which the text gives only as an order.
    reported: -0.47
    descriptive: true
  - id: rules-syn-pair
    claim: Correlation of syn_count with syn_flag_number in SynIoMT2026
    where: Figure 8
    note: The paper gives no rule for the counts.
    reported: 0.22
    descriptive: true
  - id: rules-ack-pair
    claim: Correlation of ack_count with ack_flag_number in SynIoMT2026
    where: Figure 8
    note: In CICIoMT2024, and so in our generator, ack_count counts FIN flags.
    reported: 0.62
    descriptive: true
  - id: rules-iat-first
    claim: IAT is the most important feature of SynIoMT2026
    where: Figure 9
    note: The method is not named; we take a forest's importances. Our IAT is a true gap, which Rate largely duplicates.
    descriptive: true

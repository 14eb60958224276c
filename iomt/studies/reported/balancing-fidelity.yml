# Alkhodaidi et al. (2026) on their synthetic set against CICIoMT2024, as reported. They are measured
# on our preset of the paper's rules, in the class mix of the real rows.
study: balancing
dataset: ciciomt2024
claims:
  - id: fidelity-ks-mean
    untestable: &ours Our generator's rows are not the authors', so a gap may be ours.
    descriptive: true
    claim: Mean KS statistic between SynIoMT2026 and CICIoMT2024
    where: Table 2
    note: Measured only on the classes that our copy has.
    reported: 0.101
  - id: fidelity-ks-median
    untestable: *ours
    descriptive: true
    claim: Median KS statistic between SynIoMT2026 and CICIoMT2024
    where: Table 2
    note: This median puts half of the features below 0.10, and the same table has 45%.
    reported: 0.023
  - id: fidelity-ks-below-10
    untestable: *ours
    descriptive: true
    claim: Share of the features of SynIoMT2026 with a KS statistic below 0.10
    where: Table 2
    reported: 0.45
  - id: fidelity-ks-below-20
    untestable: *ours
    descriptive: true
    claim: Share of the features of SynIoMT2026 with a KS statistic below 0.20
    where: Table 2
    reported: 0.68
  - id: fidelity-ks-protocols
    untestable: *ours
    descriptive: true
    claim: Largest KS statistic among eight protocol features of SynIoMT2026
    where: Section 4.4.1
    note: The paper has them all below 0.001.
    reported: 0.001
  - id: fidelity-overlap
    untestable: *ours
    descriptive: true
    claim: PCA overlap of SynIoMT2026 with CICIoMT2024, as a share
    where: Table 3
    note: The paper has 28 variables and states no binning. We keep every varying column, in 20 by 20 cells.
    reported: 0.966
  - id: fidelity-replaces-real
    untestable: *ours
    main: true
    claim: Synthetic data can replace real data (change in a forest's macro-F1 on real rows)
    where: Section 6
    note: >-
      The paper tests no synthetic-trained model on real rows. We read "replace" as no loss,
      and train on our reading of its rules. The notebook also tests a calibrated generator.
    reported: 0
    bound: at least

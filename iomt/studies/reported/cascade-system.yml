# Alanazi and Ahmad (2025), doi:10.32604/cmc.2025.066753: what the paper says of its two stages.
study: cascade
dataset: edge-iiotset
effort: {folds: 5}
claims:
  - id: system-false-alarms
    main: true
    claim: Two stages raise fewer false alarms than the first alone
    where: Section 6
    note: >-
      The paper evaluates single models only. Any second stage withdraws alarms, so we compare at
      equal recall. That threshold is set on the test rows, which favours the single stage a little.
    metric: false_alarm_rate
    of: {model: screen at equal recall}
    against: {model: cascade}
  - id: system-accuracy
    main: true
    claim: Two stages are more accurate than the first alone
    where: Section 6
    note: The paper evaluates single models only. Alone, our screen decides at probability 0.5.
    metric: accuracy
    of: {model: cascade}
    against: {model: screen alone}
  - id: system-cost
    main: true
    claim: Two stages cost less than the deep model on every row
    where: Sections 1.4 and 6
    note: The paper gives no times. Ours is the share of the time saved, in the worst fold.
  - id: system-energy-cpu
    claim: The tiered design is energy efficient, with CPU time as the proxy
    where: Sections 6 and 7
    note: >-
      The paper gives no figures and no baseline. Ours is the share of both tiers' CPU time that is
      saved against the fog alone, in the worst fold and batch size. It includes serialisation.
      No energy was metered.
  - id: system-energy-bytes
    claim: The tiered design is energy efficient, with bytes sent as the proxy
    where: Sections 6 and 7
    note: >-
      The paper gives no figures and no baseline. Ours is the share of the bytes of rows and alerts
      that is saved against the fog alone, in the worst fold. No energy was metered.

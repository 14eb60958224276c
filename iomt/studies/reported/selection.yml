# Elsi et al. (2025), as reported. Our copy has lost the values of its tables.
study: selection
dataset: rt-iot2022
method:
  top_k: 15
  threshold: 0.8
  balance_first: true
  scale: min-max
  test_size: 0.2
  rcs_size: 0
  keep_index: false
claims:
  - id: tree-beats-lda
    main: true
    claim: The decision tree is more accurate than LDA with every resampling method and selector
    where: Abstract; Figure 4
    metric: accuracy
    of: {model: decision-tree, selection: &both [mutual-information, correlation]}
    against: {model: lda}
    each: [balancing]
  - id: smote-and-rcs-best
    main: true
    claim: SMOTE and RCS give the tree a higher F1 than the other resampling methods, or none
    where: Tables 4 and 5; conclusion
    metric: macro_f1
    of: {model: decision-tree, balancing: [smote, rcs], selection: *both}
    against: {balancing: [none, rus, weights]}
  - id: undersampling-worst
    main: true
    claim: Undersampling gives the tree its lowest accuracy
    where: Figure 4; conclusion
    note: The discussion of Table 6 also names tree + undersampling + correlation joint best.
    metric: accuracy
    of: {model: decision-tree, balancing: [none, weights, smote, rcs], selection: *both}
    against: {balancing: rus}
  - id: weights-change-little
    claim: Cost-sensitive weights bring no significant gain in accuracy, for either model
    where: Figure 4
    note: We read that as a gain of at most 0, within the tolerance.
    reported: 0
    bound: at most
    metric: accuracy
    of: {model: [decision-tree, lda], balancing: weights, selection: *both}
    against: {balancing: none}
  - id: smote-accuracy
    main: true
    claim: Accuracy with SMOTE
    where: Abstract
    note: No model or selector is named. We take the tree with mutual information, which the abstract favours.
    reported: 0.987
    metric: accuracy
    of: {model: decision-tree, balancing: smote, selection: mutual-information}
  - &perfect
    id: accuracy-none-correlation
    claim: Accuracy of the tree with correlation and no balancing
    where: Table 6
    note: The table does not say whether it scores training or test rows.
    reported: 1
    metric: accuracy
    of: {model: decision-tree, balancing: none, selection: correlation}
  - <<: *perfect
    id: accuracy-rus-information
    claim: Accuracy of the tree with undersampling and mutual information
    note: The paper elsewhere gives undersampling perfect scores on training rows only.
    of: {model: decision-tree, balancing: rus, selection: mutual-information}
  - <<: *perfect
    id: accuracy-rus-correlation
    claim: Accuracy of the tree with undersampling and correlation
    note: The paper elsewhere gives undersampling perfect scores on training rows only.
    of: {model: decision-tree, balancing: rus, selection: correlation}
  - <<: *perfect
    id: accuracy-weights-correlation
    claim: Accuracy of the tree with weights and correlation
    of: {model: decision-tree, balancing: weights, selection: correlation}
  - <<: *perfect
    id: accuracy-smote-correlation
    main: true
    claim: Accuracy of the tree with SMOTE and correlation
    of: {model: decision-tree, balancing: smote, selection: correlation}
  - id: g-mean-smote-correlation
    main: true
    claim: G-mean of the tree with SMOTE and correlation
    where: Table 6
    note: The text says "close to 100%".
    reported: 1
    metric: g_mean
    of: {model: decision-tree, balancing: smote, selection: correlation}
  - id: g-mean-lda-rus
    claim: G-mean of LDA with undersampling, for both selectors
    where: Figure 5
    reported: 0
    metric: g_mean
    of: {model: lda, balancing: rus, selection: *both}
  - id: g-mean-lda-rcs
    claim: G-mean of LDA with RCS, for both selectors
    where: Table 6
    reported: 0
    metric: g_mean
    of: {model: lda, balancing: rcs, selection: *both}
  - id: lda-best-after-rus
    claim: With correlation, LDA has its highest F1 after undersampling
    where: Table 5
    metric: macro_f1
    of: {model: lda, balancing: rus, selection: correlation}
    against: {balancing: [none, weights, smote, rcs]}
  - id: selection-helps
    main: true
    claim: Each selector raises F1 over keeping all features
    where: Abstract
    note: The paper shows no run without selection, so that run is ours. Averaged over models and resampling methods.
    metric: macro_f1
    of: {selection: *both}
    against: {selection: none}
  - id: correlation-beats-information
    main: true
    claim: Correlation gives a higher accuracy than mutual information
    where: Figure 4; conclusion
    note: The abstract favours mutual information. Averaged over models and resampling methods.
    metric: accuracy
    of: {selection: correlation}
    against: {selection: mutual-information}
  - &kept
    id: kept-none
    descriptive: true
    claim: Features that correlation keeps without balancing
    where: Method, feature selection
    note: The rule is not stated. We drop one feature of each pair above the threshold.
    reported: 53
    tolerance: 0
  - {<<: *kept, id: kept-rus, claim: Features that correlation keeps after undersampling, reported: 58}
  - <<: *kept
    id: kept-weights
    claim: Features that correlation keeps with weights
    note: Weights change no rows, yet the paper gives 53 without them.
    reported: 64
  - {<<: *kept, id: kept-smote, claim: Features that correlation keeps after SMOTE, reported: 61}
  - {<<: *kept, id: kept-rcs, claim: Features that correlation keeps after RCS, reported: 51}

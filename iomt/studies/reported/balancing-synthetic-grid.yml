# Alkhodaidi et al. (2026), Tables 7 to 9, as reported in the prose of their section 6.2.
study: balancing
dataset: syniomt2026
method:
  preset: paper
  balance_first: false
  scale: standard
  test_size: 0.2
  redundancy: false
unmeasured: It needs the authors' file. Our generated rows have no artefact, duplicate or order.
claims:
  - id: synthetic-binary-perfect
    claim: Accuracy of every model and resampling method at 2 classes, on SynIoMT2026
    where: Tables 7 to 9
    reported: 1
    metric: accuracy
    of: {task: 2 classes}
    each: [model, balancing]
  - id: synthetic-forest-6-none
    claim: Accuracy of the forest at 6 classes without balancing, on SynIoMT2026
    where: Tables 8 and 9
    note: &overlap The paper's rules do not say what tells DoS from DDoS, and in our generator the two overlap.
    reported: 0.9992
    metric: accuracy
    of: {task: 6 classes, model: random-forest, balancing: none}
  - id: synthetic-forest-19-none
    claim: Accuracy of the forest at 19 classes without balancing, on SynIoMT2026
    where: Section 6.2.1; Table 9
    note: *overlap
    reported: 0.8916
    metric: accuracy
    of: {task: 19 classes, model: random-forest, balancing: none}
  - id: synthetic-forest-6-adasyn
    claim: Accuracy of the forest at 6 classes with ADASYN, on SynIoMT2026
    where: Section 6.2.1; Table 7
    note: *overlap
    reported: 0.803
    metric: accuracy
    of: {task: 6 classes, model: random-forest, balancing: adasyn}
  - id: synthetic-forest-19-adasyn
    claim: Accuracy of the forest at 19 classes with ADASYN, on SynIoMT2026
    where: Section 6.2.1; Table 7
    note: *overlap
    reported: 0.731
    metric: accuracy
    of: {task: 19 classes, model: random-forest, balancing: adasyn}
  - id: synthetic-forest-6-smote-enn
    claim: Accuracy of the forest at 6 classes with SMOTE-ENN, on SynIoMT2026
    where: Table 9
    note: *overlap
    reported: 0.9975
    metric: accuracy
    of: {task: 6 classes, model: random-forest, balancing: smote-enn}
  - id: synthetic-forest-19-smote-enn
    claim: Accuracy of the forest at 19 classes with SMOTE-ENN, on SynIoMT2026
    where: Table 9
    note: *overlap
    reported: 0.8862
    metric: accuracy
    of: {task: 19 classes, model: random-forest, balancing: smote-enn}
  - id: synthetic-logistic-19-none
    claim: Weighted F1 of logistic regression at 19 classes without balancing, on SynIoMT2026
    where: Table 8
    note: *overlap
    reported: 0.8879
    metric: weighted_f1
    of: {task: 19 classes, model: logistic-regression, balancing: none}
  - id: synthetic-network-19-none
    claim: Weighted F1 of the network at 19 classes without balancing, on SynIoMT2026
    where: Table 8
    note: *overlap
    reported: 0.8632
    metric: weighted_f1
    of: {task: 19 classes, model: mlp, balancing: none}
  - id: synthetic-forest-best
    claim: On SynIoMT2026 the forest is the most accurate model at 6 and at 19 classes, with every resampling method
    where: Section 6.2
    note: Section 6.2.1 gives the network 89.01% with sample weights, and the forest 84.12%.
    metric: accuracy
    of: {task: &multi [6 classes, 19 classes], model: random-forest}
    against: {model: [logistic-regression, adaboost, mlp]}
    each: [balancing]
  - id: synthetic-adasyn-hurts-forest
    claim: On SynIoMT2026, ADASYN lowers the forest's accuracy at 6 and at 19 classes
    where: Section 6.2.1; Table 7
    metric: accuracy
    of: {task: *multi, model: random-forest, balancing: none}
    against: {balancing: adasyn}
  - id: synthetic-smote-enn-faster
    claim: On SynIoMT2026, training takes less time after SMOTE-ENN than without balancing
    where: Section 6.2.1; Table 9
    note: In seconds per fit, averaged over models and tasks. The paper calls this surprising, and does not give the rows left after balancing.
    metric: fit_seconds
    of: {balancing: none}
    against: {balancing: smote-enn}
  - id: synthetic-time-saved
    claim: Share of training time that SMOTE-ENN saves against ADASYN, for logistic regression at 19 classes on SynIoMT2026
    where: Section 6.2; conclusion
    note: From 1,502 minutes to 19.
    reported: 0.98
  - id: synthetic-keeps-ranking
    main: true
    claim: SynIoMT2026 ranks the models as CICIoMT2024 does
    where: Section 6.2; conclusion
    note: By accuracy without balancing at 6 and 19 classes, for each pair that real rows tell apart.

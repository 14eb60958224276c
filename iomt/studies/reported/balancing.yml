# Alkhodaidi et al. (2026) on CICIoMT2024, as reported in the prose of their sections 4 and 6.
study: balancing
dataset: ciciomt2024
method:
  balance_first: false
  scale: standard
  test_size: 0.2
  redundancy: false
claims:
  - id: iat-first
    descriptive: true
    main: true
    claim: IAT is the most important feature of CICIoMT2024
    where: Section 4.1; Figure 3
    note: The paper does not name its measure of importance. We use a random forest's.
  - id: iat-importance
    untestable: The paper does not name its measure, so its value cannot be compared with a forest's.
    descriptive: true
    claim: Importance of IAT
    where: Section 4.1; Figure 3
    note: Some of the paper's importances are negative, which a forest's cannot be.
    reported: 0.21
  - id: components
    descriptive: true
    claim: Principal components that hold 95% of the variance
    where: Section 4.3
    note: Given as about 8 to 10, from 28 features. Dropping the eight named columns from 45 leaves 37.
    reported: 9
    tolerance: 1
  - id: binary-unbalanced
    claim: Accuracy of all four models at 2 classes without balancing
    where: Section 6.1; Table 4
    note: Given as above 99.5%.
    bound: at least
    reported: 0.995
    metric: accuracy
    of: {task: 2 classes, model: [logistic-regression, adaboost, random-forest, mlp], balancing: none}
  - id: forest-2-adasyn
    claim: Accuracy of the forest at 2 classes with ADASYN
    where: Table 4
    reported: 0.9986
    metric: accuracy
    of: {task: 2 classes, model: random-forest, balancing: adasyn}
  - id: forest-6-adasyn
    claim: Accuracy of the forest at 6 classes with ADASYN
    where: Table 4
    reported: 0.9644
    metric: accuracy
    of: {task: 6 classes, model: random-forest, balancing: adasyn}
  - id: forest-19-adasyn
    claim: Accuracy of the forest at 19 classes with ADASYN
    where: Table 4
    reported: 0.9901
    metric: accuracy
    of: {task: 19 classes, model: random-forest, balancing: adasyn}
  - id: forest-19-weights
    main: true
    claim: Accuracy of the forest at 19 classes with sample weights
    where: Table 5
    reported: 0.9924
    metric: accuracy
    of: {task: 19 classes, model: random-forest, balancing: weights}
  - id: forest-6-smote-enn
    claim: Accuracy of the forest at 6 classes with SMOTE-ENN
    where: Table 6
    reported: 0.9983
    metric: accuracy
    of: {task: 6 classes, model: random-forest, balancing: smote-enn}
  - id: forest-19-smote-enn
    claim: Accuracy of the forest at 19 classes with SMOTE-ENN
    where: Table 6
    reported: 0.9919
    metric: accuracy
    of: {task: 19 classes, model: random-forest, balancing: smote-enn}
  - id: adaboost-6-none
    claim: Accuracy of AdaBoost at 6 classes without balancing
    where: Table 6
    untestable: &samme The paper boosts with SAMME.R, which scikit-learn has removed. We use SAMME.
    reported: 0.6979
    metric: accuracy
    of: {task: 6 classes, model: adaboost, balancing: none}
  - id: adaboost-6-smote-enn
    claim: Accuracy of AdaBoost at 6 classes with SMOTE-ENN
    where: Table 6
    untestable: *samme
    reported: 0.9165
    metric: accuracy
    of: {task: 6 classes, model: adaboost, balancing: smote-enn}
  - id: adaboost-19-none
    claim: Accuracy of AdaBoost at 19 classes without balancing
    where: Table 6
    untestable: *samme
    reported: 0.2364
    metric: accuracy
    of: {task: 19 classes, model: adaboost, balancing: none}
  - id: adaboost-19-smote-enn
    claim: Accuracy of AdaBoost at 19 classes with SMOTE-ENN
    where: Table 6
    untestable: *samme
    reported: 0.5194
    metric: accuracy
    of: {task: 19 classes, model: adaboost, balancing: smote-enn}
  - id: network-19-none
    claim: Accuracy of the network at 19 classes without balancing
    where: Table 4
    reported: 0.9861
    metric: accuracy
    of: {task: 19 classes, model: mlp, balancing: none}
  - id: network-19-adasyn
    claim: Accuracy of the network at 19 classes with ADASYN
    where: Table 4
    reported: 0.7325
    metric: accuracy
    of: {task: 19 classes, model: mlp, balancing: adasyn}
  - id: network-19-smote-enn
    claim: Accuracy of the network at 19 classes with SMOTE-ENN
    where: Table 6
    reported: 0.9673
    metric: accuracy
    of: {task: 19 classes, model: mlp, balancing: smote-enn}
  - id: forest-best
    main: true
    claim: The forest is the most accurate model in every task and with every resampling method
    where: Section 6.2; conclusion
    metric: accuracy
    of: {model: random-forest}
    against: {model: [logistic-regression, adaboost, mlp]}
    each: [task, balancing]
  - id: smote-enn-lifts-adaboost
    main: true
    claim: SMOTE-ENN raises AdaBoost's accuracy at 6 and at 19 classes
    where: Table 6; conclusion
    untestable: *samme
    metric: accuracy
    of: {task: &multi [6 classes, 19 classes], model: adaboost, balancing: smote-enn}
    against: {balancing: none}
  - id: adasyn-hurts-network
    effect: 0.2536
    note: Reported as a drop of 0.25.
    main: true
    claim: ADASYN lowers the network's accuracy at 19 classes
    where: Table 4
    metric: accuracy
    of: {task: 19 classes, model: mlp, balancing: none}
    against: {balancing: adasyn}
  - id: balancing-hurts-logistic
    main: true
    claim: Every resampling method lowers the accuracy of logistic regression at 6 and at 19 classes
    where: Section 6.1; Tables 4 to 6
    metric: accuracy
    of: {task: *multi, model: logistic-regression, balancing: none}
    against: {balancing: [adasyn, weights, smote-enn]}
  - id: weights-change-nothing
    claim: Sample weights leave the accuracy of AdaBoost and of the network unchanged
    where: Table 5
    note: Equal scores are also what one would see if the weights had not reached these two models.
    reported: 0
    metric: accuracy
    of: {model: [adaboost, mlp], balancing: weights}
    against: {balancing: none}
    each: [task]
  - id: weights-time
    claim: Training time with sample weights, as a multiple of the time without
    where: Section 6.1; Table 5
    note: We read "no or insignificant time" as within a quarter, summed over models and tasks.
    reported: 1
    tolerance: 0.25
  - id: weights-fastest
    claim: Training takes less time with sample weights than after ADASYN or SMOTE-ENN
    where: Section 6.1
    note: In seconds per fit, averaged over models and tasks.
    metric: fit_seconds
    of: {balancing: [adasyn, smote-enn]}
    against: {balancing: weights}
  - id: slowest-fit
    claim: Minutes to train logistic regression at 19 classes after SMOTE-ENN
    where: Section 6.1; Table 6
    note: Other rows and another machine.
    reported: 1629
    tolerance: null

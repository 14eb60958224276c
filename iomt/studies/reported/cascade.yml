# Alanazi and Ahmad (2025), doi:10.32604/cmc.2025.066753. Every number here is the paper's.
study: cascade
dataset: edge-iiotset
# Except for the five folds, these settings are our assumptions: see the notebooks' deviations.
method: {kept: 0.5, variance: 0.95}
effort: {folds: 5, candidates: 3, epochs: 40}
claims:
  - id: xgboost-leads
    main: true
    claim: XGBoost has the best F1 of the ten classical models
    where: Section 5, Table 5
    metric: attack_f1
    of: {model: xgboost}
    against:
      model: [decision-tree, linear-svm, logistic-regression, sgd, naive-bayes,
              adaboost, gradient-boosting, random-forest, bagging]
  - id: xgboost-loss
    claim: XGBoost's loss
    where: Section 5, Table 5
    reported: 0.07
    metric: log_loss
    of: {model: xgboost}
  - id: xgboost-accuracy
    claim: XGBoost's accuracy
    where: Section 5, Table 5
    reported: 0.96
    metric: accuracy
    of: {model: xgboost}
  - id: xgboost-recall
    claim: XGBoost's recall
    where: Section 5, Table 5
    reported: 0.89
    metric: attack_recall
    of: {model: xgboost}
  - id: xgboost-precision
    claim: XGBoost's precision
    where: Section 5, Table 5
    reported: 0.95
    metric: attack_precision
    of: {model: xgboost}
  - id: xgboost-f1
    claim: XGBoost's F1
    where: Section 5, Table 5
    reported: 0.92
    metric: attack_f1
    of: {model: xgboost}
  - id: xgboost-false-alarms
    claim: XGBoost's false-alarm rate
    where: Section 5, Table 5
    reported: 0.02
    metric: false_alarm_rate
    of: {model: xgboost}
  - id: naive-bayes-last
    main: true
    claim: Naive Bayes has the worst F1 of the ten classical models
    where: Section 5, Table 5
    metric: attack_f1
    of:
      model: [decision-tree, linear-svm, logistic-regression, sgd,
              adaboost, xgboost, gradient-boosting, random-forest, bagging]
    against: {model: naive-bayes}
  - id: naive-bayes-accuracy
    claim: Naive Bayes's accuracy
    where: Section 5, Table 5
    reported: 0.87
    metric: accuracy
    of: {model: naive-bayes}
  - id: naive-bayes-f1
    claim: Naive Bayes's F1
    where: Section 5, Table 5
    reported: 0.76
    metric: attack_f1
    of: {model: naive-bayes}
  - id: boosters-beat-baselines
    claim: XGBoost and gradient boosting beat naive Bayes, the linear SVM and SGD on F1
    where: Section 5, Table 6
    note: >-
      Reported with p < 0.01. The text does not say which samples the t-tests compare. Our verdict
      rests on 95% intervals, and our Table 6 gives the p-values.
    metric: attack_f1
    of: {model: [xgboost, gradient-boosting]}
    against: {model: [naive-bayes, linear-svm, sgd]}
  - id: ensembles-lead
    main: true
    claim: Ensembles beat single models on accuracy, precision and F1
    where: Section 6
    note: >-
      Reported as a one-way ANOVA with p < 0.05. Our verdict rests on the difference between the
      means of the two groups, which also has a direction.
  - id: cnn-autoencoder-leads
    main: true
    claim: CNN + autoencoder has the best F1 of the seven networks
    where: Section 5, Table 7
    metric: attack_f1
    of: {model: cnn-autoencoder}
    against: {model: [cnn, gru, lstm, gru-cnn, autoencoder-gru, autoencoder-lstm]}
  - id: deep-beats-xgboost
    effect: 0.04
    main: true
    claim: CNN + autoencoder beats XGBoost on F1
    where: Sections 6 and 7
    note: Reported as 0.96 against 0.92, although XGBoost has the lower loss (0.07 against 0.11).
    metric: attack_f1
    of: {model: cnn-autoencoder}
    against: {model: xgboost}
  - id: cnn-autoencoder-loss
    claim: CNN + autoencoder's loss
    where: Section 5, Table 7
    reported: 0.11
    metric: log_loss
    of: {model: cnn-autoencoder}
  - id: cnn-autoencoder-accuracy
    claim: CNN + autoencoder's accuracy
    where: Section 5, Table 7
    reported: 0.98
    metric: accuracy
    of: {model: cnn-autoencoder}
  - id: cnn-autoencoder-recall
    claim: CNN + autoencoder's recall
    where: Section 5, Table 7
    reported: 0.94
    metric: attack_recall
    of: {model: cnn-autoencoder}
  - id: cnn-autoencoder-precision
    claim: CNN + autoencoder's precision
    where: Section 5, Table 7
    reported: 0.98
    metric: attack_precision
    of: {model: cnn-autoencoder}
  - id: cnn-autoencoder-f1
    claim: CNN + autoencoder's F1
    where: Section 5, Table 7
    reported: 0.96
    metric: attack_f1
    of: {model: cnn-autoencoder}
  - id: cnn-autoencoder-false-alarms
    claim: CNN + autoencoder's false-alarm rate
    where: Section 5, Table 7
    reported: 0.01
    metric: false_alarm_rate
    of: {model: cnn-autoencoder}
  - id: single-networks-accuracy
    claim: The accuracy of the CNN, the GRU and the LSTM
    where: Section 5, Table 7
    reported: 0.97
    metric: accuracy
    of: {model: [cnn, gru, lstm]}
  - id: autoencoder-gru-last
    claim: Autoencoder + GRU has the worst F1 of the seven networks
    where: Section 5, Tables 7 and 8
    note: The paper describes this network's loss as erratic, and gives 1.26.
    metric: attack_f1
    of: {model: [cnn, gru, lstm, cnn-autoencoder, gru-cnn, autoencoder-lstm]}
    against: {model: autoencoder-gru}
  - id: autoencoder-gru-accuracy
    claim: Autoencoder + GRU's accuracy
    where: Section 5, Table 7
    reported: 0.85
    metric: accuracy
    of: {model: autoencoder-gru}

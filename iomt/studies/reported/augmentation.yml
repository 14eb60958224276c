# "Investigation of Augmented Datasets for Security in Internet of Medical Things (IoMT) Ecosystems".
# Its Tables 2 to 10 are the augmentation-table*.csv files beside this one.
study: augmentation
dataset: ecu-ioht + wustl-ehms
effort:
  epochs: 1000
  batch_size: 1000
  sample_rows: 0
  candidates: 0
  exact_rows: 0
  fast_svm_tables: []
  search_folds: 5
  models: [random-forest, xgboost, svm, lightgbm, catboost, knn, mlp, logistic-regression,
           adaboost, gradient-boosting, naive-bayes]
claims:
  - id: rule-based-best
    effect: 0.0475
    main: true
    claim: The rule-based table gives the best MCC of all.
    where: Abstract and Table 10
    note: Each table is scored on a test split of itself.
  - id: rule-based-mcc
    main: true
    claim: MCC of LightGBM on the rule-based table.
    where: Table 4
    reported: 0.9757
    metric: mcc
    of: {table: rule-based, model: lightgbm}
  - id: rule-based-accuracy
    claim: Accuracy of LightGBM on the rule-based table.
    where: Table 4
    reported: 0.9918
    metric: accuracy
    of: {table: rule-based, model: lightgbm}
  - id: every-model-gains
    effect: 0.0150
    main: true
    claim: Every model's best accuracy with augmentation beats its accuracy on ECU-IoHT.
    where: Section 4.4.1 and Table 9
    note: Its smallest gain is 0.015. Its error counts suggest that its ECU-IoHT baseline was de-duplicated.
  - id: largest-gain
    effect: 0.1544
    claim: The largest gain in accuracy that a model gets from its best augmented table.
    where: Table 9
    note: >-
      It takes every original best from ECU-IoHT, and so do we. In Table 8, logistic
      regression and naive Bayes score higher on WUSTL-EHMS.
    reported: 0.1544
  - id: consistent-gains
    main: true
    claim: Every augmentation method improves every model's accuracy.
    where: Section 4.4.1 and Conclusions
    note: In Table 8, CTGAN is below ECU-IoHT for 8 models, the copula for 9 and TVAE for 2.
  - id: tvae-mcc
    main: true
    claim: Best MCC of a model trained on TVAE's rows.
    where: Table 10
    needs: &training [epochs, batch_size]
    reported: 0.9005
  - id: ctgan-mcc
    main: true
    claim: Best MCC of a model trained on CTGAN's rows.
    where: Table 10
    needs: *training
    reported: 0.9047
  - id: gaussian-copula-mcc
    claim: Best MCC of a model trained on the Gaussian copula's rows.
    where: Table 10
    note: &labels The paper does not say how it made labels consistent. We relabel rows and drop none.
    reported: 0.4508
  - id: copula-weakest
    main: true
    claim: The Gaussian copula is the weakest of the four methods by MCC.
    where: Section 4.5
    needs: *training
  - id: linear-lead
    main: true
    claim: On WUSTL-EHMS, logistic regression has a higher MCC than the tree ensembles.
    where: Section 4.3.2
    note: The paper does not name the columns that it used. We assume the eight that it concatenates.
  - id: linear-mcc
    claim: MCC of logistic regression on WUSTL-EHMS.
    where: Table 3
    reported: 0.4126
    metric: mcc
    of: {table: donor, model: logistic-regression}
  - id: naive-bayes-accuracy
    claim: Accuracy of naive Bayes on WUSTL-EHMS.
    where: Table 3
    reported: 0.8575
    metric: accuracy
    of: {table: donor, model: naive-bayes}
  - {id: rule-based-share, claim: Share of attacks in the rule-based table., where: Figure 3, reported: 0.789, descriptive: true}
  - {id: ctgan-share, claim: Share of attacks in CTGAN's table., where: Figure 4, reported: 0.58, descriptive: true, needs: *training}
  - {id: tvae-share, claim: Share of attacks in TVAE's table., where: Figure 5, reported: 0.779, descriptive: true, needs: *training}
  - id: gaussian-copula-share
    descriptive: true
    claim: Share of attacks in the Gaussian copula's table.
    where: Figure 6
    note: *labels
    reported: 0.893

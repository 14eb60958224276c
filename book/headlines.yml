# Each paper's lead claim, in the front page's order. Its sentence is chosen by the computed verdicts.
- study: selection
  id: g-mean-smote-correlation
  finding: a decision tree with SMOTE detects every class almost perfectly
  scope: On the paper's own data
- study: balancing
  id: forest-best
  finding: a random forest is the best model however the classes are balanced
  scope: In a conceptual replication on another release of the data
- study: augmentation
  id: every-model-gains
  finding: every model gains from augmented data
  scope: On a sample of the paper's data
- study: cascade
  id: deep-beats-xgboost
  finding: a deep network beats XGBoost
  scope: In a conceptual replication on other data

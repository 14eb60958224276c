# The papers' own settings and estimators, whatever they cost.
max_rows: 0
folds: 5
save_pdf: true
vary_assumptions: true
variant_rows: 50000

balancing/explore:
  balancing: [none, smote]
balancing/generator:
  generated_rows: 100000
  trees: 100
balancing/benchmark:
  synthetic_rows: 7160831
balancing/audit:
  grid_rows: 0

augmentation:
  epochs: 1000
  batch_size: 1000
augmentation/benchmark:
  candidates: 0
  exact_rows: 0

cascade:
  candidates: 3
  epochs: 40
cascade/system:
  replay_ms: 5000

beyond/what-helps:
  epochs: 300
  neural_classes: 100
  models: [logistic-regression, decision-tree, random-forest, xgboost, mlp]
beyond/detector:
  study_rows: 0
  stream_rows: 0
  repeats: 10
beyond/captures:
  trees: 100
beyond/shift:
  table_rows: 0
  test_periods: 6
  search_folds: 5
beyond/evasion:
  test_rows: 0
  attack_rows: 2000
  queries: 96
  rounds: 3
  epochs: 40
beyond/federated:
  trees: 100
beyond/your-method:
  candidates: 0
  trees: 100
  search_folds: 5
  epochs: 40

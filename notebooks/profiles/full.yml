# The published edition: all rows at hand and five folds, less where two cores would need hours.
max_rows: 0
folds: 5
save_pdf: true
vary_assumptions: true

start-here:
  max_rows: 20000

balancing/generator:
  generated_rows: 100000
  trees: 100
balancing/benchmark:
  synthetic_rows: 10000
  variant_rows: 5000
balancing/audit:
  grid_rows: 8000

# `benchmark` reuses the tables of `synthesize` at the same epochs and batch size.
augmentation:
  epochs: 80
  batch_size: 500
augmentation/benchmark:
  candidates: 0
  search_folds: 3
  exact_rows: 0
  fast_svm_tables: [gaussian-copula]
augmentation/audit:
  epochs: 300

# `deep` reuses the fits of `classical` at the same size.
cascade:
  candidates: 3
  epochs: 20
cascade/deep:
  variant_rows: 5000
cascade/system:
  replay_ms: 2000

beyond/what-helps:
  max_rows: 5000
  epochs: 50
beyond/detector:
  study_rows: 8000
  stream_rows: 0
  repeats: 3
beyond/captures:
  trees: 100
beyond/shift:
  test_periods: 6
  search_folds: 3
beyond/evasion:
  max_rows: 10000
  test_rows: 0
  attack_rows: 500
  queries: 96
  rounds: 3
  epochs: 20
beyond/federated:
  max_rows: 20000
  trees: 100
beyond/your-method:
  max_rows: 6000
  candidates: 4
  trees: 100

"""Views, thresholds, the retraining guard and explanations. No I/O and no wall clock."""

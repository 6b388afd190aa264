"""The one training path: a `Run` owns the folder and the budget, a `Job` says what to learn."""

"""What runs an experiment: the pipeline, the scheduler, sampling and the guards."""

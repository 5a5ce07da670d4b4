"""One network as a learner: its parameters, its graph and its training job."""

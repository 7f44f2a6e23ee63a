"""From a result to a release: MLflow tracking and registry, the gate, and the Bento."""

"""The parts of an answer besides its scores: rules, likeness, reasons, titles and shortcuts."""

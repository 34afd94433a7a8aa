"""Running an exported model, with no torch. The gate, `predict` and the server all go through here."""

"""From records to features: characters, tokens and facts."""

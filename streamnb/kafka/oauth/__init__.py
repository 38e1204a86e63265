"""SASL OAUTHBEARER: where tokens come from, and the one that all clients of a process share."""

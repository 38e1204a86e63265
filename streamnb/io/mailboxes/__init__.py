"""Mail as people keep it, and the other messages that --ham and --spam label."""

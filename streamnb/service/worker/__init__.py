"""The worker: its sessions, its tasks, and what it keeps on disk."""

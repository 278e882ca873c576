"""The `glosscast` command, which reaches every other one."""

"""The database (snapshots, locks, bulk writes, upgrades and backups), output files and scratch files."""

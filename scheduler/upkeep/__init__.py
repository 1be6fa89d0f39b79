"""Work on the database as a whole: pruning, erasing, backups and migration."""

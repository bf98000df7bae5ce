"""Object storage: `s3://` URLs that stand where paths do."""

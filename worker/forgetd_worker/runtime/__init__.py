"""What connects the pipeline to the job table: claims, leases, and the two kinds of worker."""

"""Annotating one video safely: leases, attempts, retries and the queues that hand out work."""

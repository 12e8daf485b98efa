"""A differentially private holder. Read holder.py for the policy, then statistics.py."""

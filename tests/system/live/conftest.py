import os

# It costs money, so it is collected only on request. A skip would count as a failure in CI.
collect_ignore = [] if os.environ.get("LIVE_PROVIDER") else ["test_real_account.py"]

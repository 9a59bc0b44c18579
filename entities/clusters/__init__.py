"""What every cluster has, and the kubeconfigs that attach one."""

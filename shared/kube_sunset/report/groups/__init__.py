"""The advice on groups: for people, and as eksctl, Terraform and Karpenter code."""

# For the fork's .pre-commit-config.yaml. Set `repo` to forksync's git URL, and `rev` to a commit or tag of it.
repos:
  - repo: https://git.example.com/forksync.git
    rev: COMMIT
    hooks:
      - id: forksync
        # One CUDA and one SYCL profile keep a commit quick; CI runs them all.
        args: [--profile=cuda-host, --profile=sycl-intel]

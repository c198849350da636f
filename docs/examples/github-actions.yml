name: warpcall
on: [push, pull_request]

permissions:
  contents: read

env:
  # Set both in the repository's variables. A commit keeps seeds meaning the same from run to run.
  WARPCALL_URL: ${{ vars.WARPCALL_URL }}
  WARPCALL_COMMIT: ${{ vars.WARPCALL_COMMIT }}

jobs:
  warpcall:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/warpcall
          key: warpcall-ubuntu-24.04-${{ env.WARPCALL_COMMIT }}
      - name: Install warpcall
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$WARPCALL_URL" --rev "$WARPCALL_COMMIT" warpcall
      - run: warpcall doctor && mkdir reports

      # A .ptx file needs no compiler. For a .cu file, install nvcc first.
      - name: Explore the kernel
        run: >
          warpcall explore mailbox.ptx --host-kernel take --block 32 --arg pinned:132
          --seeds 1000 --keep-going
          --junit reports/kernel.xml --html reports/kernel.html --replays reports/replays

      - name: Test the server
        if: ${{ !cancelled() }}
        run: >
          warpcall conformance --server-cmd 'python3 server.py'
          --junit reports/server.xml --html reports/server.html

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: warpcall-reports
          path: reports

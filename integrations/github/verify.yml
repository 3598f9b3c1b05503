# Asks each pull request's version of the app its checks and a file of questions, beside the live app. Copy it to
# .github/workflows/, and set the three variables that it reads. Whoever can read the repository can read the answers.
name: deop verify
on:
  pull_request:
    paths: ["manifests/**", "golden.csv"]
permissions:
  contents: read
  id-token: write
env:
  MANIFESTS: manifests
  QUESTIONS: golden.csv
# Google bills each question, so a newer push stops the older run.
concurrency:
  group: deop-verify-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  verify:
    # A fork's pull request gets no Google token.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2, persist-credentials: false}
      - name: Install deop
        run: cargo install --locked --git "$DEOP_REPOSITORY"
        env:
          DEOP_REPOSITORY: ${{ vars.DEOP_REPOSITORY }}
      - id: google
        uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          # It needs what `deop doctor` lists for a plan, for checks and for a preflight.
          service_account: ${{ vars.VERIFY_SERVICE_ACCOUNT }}
          token_format: access_token
      - name: Verify
        env:
          ACCESS_TOKEN: ${{ steps.google.outputs.access_token }}
        run: |
          printenv ACCESS_TOKEN >"$RUNNER_TEMP/token"
          git worktree add --quiet --detach "$RUNNER_TEMP/main" 'HEAD^1'
          mkdir -p "$RUNNER_TEMP/main/$MANIFESTS"
          # With exec, a cancellation reaches deop, which then deletes its copy.
          exec deop verify --preflight -R -f "$MANIFESTS" --base "$RUNNER_TEMP/main/$MANIFESTS" --token-file "$RUNNER_TEMP/token" \
            --questions "$QUESTIONS" --html report/index.html --junit report/junit.xml -o markdown >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: {name: deop-verify, path: report}

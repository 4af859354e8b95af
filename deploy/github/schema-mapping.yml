# Copy this file to .github/workflows/ on the default branch of your dbt repository.
# Set the repository variable FEEDGATE_PACKAGE to what pip should install: a git URL or a wheel.
# The other variables and the secrets are optional; Feedgate's docs/mapping.md explains them.
name: Schema mapping
# Feedgate finds its run by this id.
run-name: >-
  Map ${{ inputs.source_system }}.${{ inputs.table_name }}
  ${{ fromJSON(inputs.schema_json).correlation_id }}

on:
  workflow_dispatch:
    inputs:
      source_system:
        description: The feed's source
        type: string
        required: true
      table_name:
        description: The feed's table
        type: string
        required: true
      schema_json:
        description: The schema document, as it is, packed or by reference
        type: string
        required: true
      s3_file_path:
        description: The file that brought this schema
        type: string
        required: true

permissions: {}

concurrency:
  group: schema-mapping-${{ inputs.source_system }}.${{ inputs.table_name }}

defaults:
  run:
    shell: bash

jobs:
  map:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    env:
      FEED: ${{ inputs.source_system }}.${{ inputs.table_name }}
      PROJECT: ${{ vars.FEEDGATE_DBT_PROJECT || '.' }}
    steps:
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install Feedgate
        env:
          PACKAGE: ${{ vars.FEEDGATE_PACKAGE }}
        run: python -m pip install --quiet "${PACKAGE:?Set the repository variable FEEDGATE_PACKAGE.}"

      - name: Switch to the feed's branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch="feedgate/$FEED"
          if ! git check-ref-format "refs/heads/$branch"; then
            branch="feedgate/$(printf %s "$FEED" | sha256sum | cut -c1-12)"
          fi
          number=$(gh pr list --head "$branch" --state open --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -n "$number" ]; then
            # Go on from the open pull request, so that reviewers' commits stay.
            git fetch --depth=1 origin "refs/heads/$branch"
            git switch -C "$branch" FETCH_HEAD
          else
            git switch -C "$branch"
          fi
          printf 'BRANCH=%s\nPULL_REQUEST=%s\n' "$branch" "$number" >> "$GITHUB_ENV"

      - name: Write the mapping
        env:
          SCHEMA_JSON: ${{ inputs.schema_json }}
          # Only a schema that is sent by reference is read from S3.
          AWS_ACCESS_KEY_ID: ${{ secrets.FEEDGATE_AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.FEEDGATE_AWS_SECRET_ACCESS_KEY }}
          FEEDGATE_S3__REGION: ${{ vars.FEEDGATE_S3_REGION }}
          FEEDGATE_S3__ENDPOINT_URL: ${{ vars.FEEDGATE_S3_ENDPOINT_URL }}
        run: |
          printf %s "$SCHEMA_JSON" > "$RUNNER_TEMP/schema.json"
          feedgate map "$RUNNER_TEMP/schema.json" --out "$PROJECT" > "$RUNNER_TEMP/report.txt"

      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          FILE_PATH: ${{ inputs.s3_file_path }}
        run: |
          git add --all -- "$PROJECT"
          if git diff --cached --quiet; then
            echo "The mapping is up to date."
            exit 0
          fi
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --quiet --message "Map $FEED"

          # Indented as code, so that a partner's names are not read as Markdown or as mentions.
          report=$(printf 'File: %s\n' "$FILE_PATH" | tr '\r' ' '; head -c 30000 "$RUNNER_TEMP/report.txt")
          body="$RUNNER_TEMP/body.md"
          printf 'The schema of this feed is new or has changed.\n\n    %s\n' "${report//$'\n'/$'\n'    }" > "$body"

          if [ -n "$PULL_REQUEST" ]; then
            git push origin "HEAD:refs/heads/$BRANCH"
            gh pr comment "$PULL_REQUEST" --body-file "$body"
          else
            # A branch with no open pull request is left over from a merged or closed one.
            git push --force origin "HEAD:refs/heads/$BRANCH"
            gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" --title "Map $FEED" --body-file "$body"
          fi

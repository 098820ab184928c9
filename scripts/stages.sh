# shellcheck shell=bash
# Sourced after setup.sh by .ci/run and scripts/release-check. A stage is a function, stage_NAME,
# that stops at its first failure. A run goes on after a failed stage, and reports them all.

# shellcheck disable=SC2154
reports=$root/build-stages

# stages_begin [NAME...] checks the names that the user gave, and forgets the last run.
stages_begin() {
    local name
    for name in "$@"; do
        declare -F "stage_$name" >/dev/null && continue
        sed -n '2,/^set /s/^# \?//p' "$0" >&2
        [[ $name == --help || $name == -h ]] && exit 0
        exit 2
    done
    rm -rf "$reports"
    mkdir "$reports"
}

stages_run() {
    local name started outcome TIMEFORMAT='%0U + %0S'
    for name in "$@"; do
        printf '\n==== %s (at %d s) ====\n' "$name" "$SECONDS"
        started=$SECONDS
        # Under `if` or `||`, bash would ignore `set -e` inside the stage.
        set +e
        {
            time (
                set -e
                "stage_$name"
            ) 2>&1 | tee "$reports/$name.log"
            ((PIPESTATUS[0] == 0)) && outcome=passed || outcome=FAILED
        } 2>"$reports/$name.cpu"
        set -e
        printf '%-12s %s %5d s %6d s of CPU\n' "$name" "$outcome" $((SECONDS - started)) \
            $(($(<"$reports/$name.cpu") + 0)) | tee -a "$reports/summary"
    done
}

# stages_overlap "NAME..." "NAME..." runs two lists side by side. The second gets only the CPU time
# that the first leaves idle, so it must hold nothing that has a deadline.
stages_overlap() {
    local first second spare
    read -ra first <<<"$1"
    read -ra second <<<"$2"
    # Job control gives the second list a process group, so that all of it can be ended.
    set -m
    (
        chrt --idle --pid 0 "$BASHPID"
        stages_run "${second[@]}"
    ) </dev/null >"$reports/overlapped" 2>&1 &
    spare=$!
    set +m
    # shellcheck disable=SC2064
    trap "kill -- -$spare" EXIT
    stages_run "${first[@]}"
    wait "$spare"
    trap - EXIT
    cat "$reports/overlapped"
}

# Prints each stage's time and what failed in it, and fails if any stage did.
stages_end() {
    local line name outcome
    printf '\n==== summary, after %d s ====\n' "$SECONDS"
    while read -r line; do
        echo "$line"
        read -r name outcome _ <<<"$line"
        [[ $outcome == passed ]] && continue
        { grep -aE '^(FAILED|ERROR) |^\s+[0-9]+ - .*\([^S]|: failed$' "$reports/$name.log" ||
            tail -n 10 "$reports/$name.log"; } | sed 's/^/    /'
        echo "    The whole output is in $reports/$name.log"
    done <"$reports/summary"
    ! grep -q ' FAILED ' "$reports/summary"
}

# shellcheck shell=bash
# Waiting for servers, and finding them a port. Source this file.

# retry SECONDS CMD...: polls until CMD succeeds.
retry() {
    local end=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS <= end)) || return 1
        sleep 0.05
    done
}

# gone PID: it has ended, whether or not its parent has noticed.
gone() { [[ $(ps -o stat= -p "$1") != [^Z]* ]]; }

# end_node DIR SIGNAL: signals the node whose folder is DIR, and waits until it has ended.
end_node() {
    local pid
    pid=$(<"$1/pid")
    kill -s "$2" "$pid"
    retry 60 gone "$pid"
}

# free_port: one that nothing uses, and that PORT does not already hold for a server yet to start.
free_port() {
    local port
    while port=$((10000 + SRANDOM % 20000)); [[ " ${PORT[*]-} " == *" $port "* || -n $(ss -Htuan "sport = :$port") ]]; do :; done
    echo "$port"
}

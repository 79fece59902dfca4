set -euo pipefail
export AWS_PAGER=''
first_step=${1:-1}
timeout=${TIMEOUT:-900}

say() { printf '%s\n' "$*"; }
warn() { say "WARNING: $*"; }

fail() {
  printf 'Stopped: %s\n' "$*" >&2
  exit 1
}

[[ $first_step =~ ^[1-9][0-9]{0,8}$ ]] || fail "FIRST_STEP must be the number of a step."

confirm() {
  local answer=''
  printf '%s [y/N] ' "$*"
  read -r answer || true
  [[ $answer == [yY]* ]] || fail "you did not confirm."
}

# Says whether step $1 is to be run, and announces it.
step() {
  (($1 >= first_step)) || return 1
  say
  say "== Step $1: $2"
}

check_cluster() {
  local uid
  uid=$(kubectl get namespace kube-system --output='jsonpath={.metadata.uid}')
  [[ $uid == "$1" ]] || fail "the current kubectl context is not the cluster of this plan."
}

# For a plan that has no cluster UID. Each argument is NAME,INSTANCE_ID of a node: before `--`
# one that must be there, and after it one that must be the same if it is there.
check_nodes() {
  local nodes node required=yes known=0 fields='{.metadata.name},{.spec.providerID}'
  nodes=$(kubectl get nodes --output="jsonpath={range .items[*]}$fields{'\n'}{end}" | sed 's|,.*/|,|')
  nodes=$'\n'$nodes$'\n'
  for node; do
    if [[ $node == -- ]]; then
      required=''
    elif [[ $nodes == *$'\n'"$node"$'\n'* || ($node == *, && $nodes == *$'\n'"$node"*) ]]; then
      known=$((known + 1))
    elif [[ -n $required || $nodes == *$'\n'"${node%,*},"* ]]; then
      fail "$(printf 'the current kubectl context lacks node %q of this plan.' "$node")"
    fi
  done
  ((known)) || fail "the current kubectl context has none of the nodes of this plan."
}

# Cordons node $1 if it is there. A node that someone else has cordoned stays theirs.
cordon() {
  local found fields='{.kind},{.spec.unschedulable},{.metadata.annotations.kube-sunset\.io/cordoned-by}'
  found=$(kubectl get node --ignore-not-found --output="jsonpath=$fields" -- "$1")
  [[ -n $found && $found != Node,true, ]] || return 0
  cordoned+=("$1")
  kubectl annotate node --overwrite -- "$1" kube-sunset.io/cordoned-by=runbook >/dev/null
  kubectl cordon -- "$1"
}

# Cordons the nodes of this step, and those of earlier steps that a stopped run gave back.
cordon_due() {
  local node
  for node in ${due[@]+"${due[@]}"}; do cordon "$node"; done
  due=()
}

# Keeps drained node $1 cordoned whatever happens, since its instance may soon be shutting down.
hand_over() {
  local node others=()
  for node in ${cordoned[@]+"${cordoned[@]}"}; do
    if [[ $node == "$1" ]]; then
      kubectl annotate node --overwrite -- "$1" kube-sunset.io/drained-by=runbook \
        kube-sunset.io/cordoned-by- >/dev/null
    else
      others+=("$node")
    fi
  done
  cordoned=(${others[@]+"${others[@]}"})
}

# However the script ends, no node that it cordoned and did not drain stays cordoned.
lift_cordons() {
  local node
  trap '' INT TERM HUP PIPE
  set +e
  for node in ${cordoned[@]+"${cordoned[@]}"}; do
    if kubectl uncordon -- "$node" >/dev/null; then
      kubectl annotate node -- "$node" kube-sunset.io/cordoned-by- >/dev/null
      printf 'Uncordoned %q.\n' "$node" >&2
    else
      printf 'Could not uncordon %q. Run: kube-sunset uncordon\n' "$node" >&2
    fi
  done
}
due=() cordoned=()
trap lift_cordons EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 141' PIPE
trap 'exit 143' TERM

# Repeats a command until it succeeds. $1 says what is being waited for.
await() {
  local what=$1 deadline=$((SECONDS + timeout))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || fail "waited ${timeout}s for $what."
    sleep 1
  done
}

# Prints UID,OWNER_KIND,OWNER_UID,READY,DELETED,PHASE for each pod that the options select.
pod_states() {
  local owner='.metadata.ownerReferences[?(@.controller==true)]'
  local ready='.status.conditions[?(@.type=="Ready")].status'
  local fields="{.metadata.uid},{$owner.kind},{$owner.uid},{$ready},{.metadata.deletionTimestamp}"
  kubectl get pods "$@" --output="jsonpath={range .items[*]}$fields,{.status.phase}{'\n'}{end}"
}

count_ready() { grep -c -F ",$1,True,," <<<"$2" || true; }

is_replaced() {
  local namespace=$1 uid=$2 owner=$3 ready=$4 pods
  pods=$(pod_states --namespace="$namespace") || return 1
  [[ $pods != *"$uid,"* ]] && { [[ -z $owner ]] || (($(count_ready "$owner" "$pods") >= ready)); }
}

# Succeeds once the pod with UID $3 is going or gone. A successor may have taken its name.
request_eviction() {
  local found body='{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "%s"},
    "deleteOptions": {"preconditions": {"uid": "%s"}}}'
  # shellcheck disable=SC2059
  printf "$body" "$2" "$3" |
    kubectl create --raw "/api/v1/namespaces/$1/pods/$2/eviction" --filename=- >/dev/null && return
  found=$(kubectl get pod --namespace="$1" --ignore-not-found --output='jsonpath={.metadata.uid}' \
    -- "$2") && [[ $found != "$3" ]]
}

# Evicts pod $2 of namespace $1 through the eviction API, which honours budgets, and waits until
# its workload has as many Ready pods as before. A pod that has left node $3 is passed over.
evict() {
  local found node uid owner pods
  local fields='{.spec.nodeName},{.metadata.uid},{.metadata.ownerReferences[?(@.controller==true)].uid}'
  found=$(kubectl get pod --namespace="$1" --ignore-not-found --output="jsonpath=$fields" -- "$2")
  IFS=, read -r node uid owner <<<"$found"
  [[ -n $uid && $node == "$3" ]] || return 0
  say "Evicting $1/$2"
  pods=$(pod_states --namespace="$1")
  await "the eviction of $1/$2 to be allowed" request_eviction "$1" "$2" "$uid"
  await "a Ready successor of $1/$2" is_replaced "$1" "$uid" "$owner" "$(count_ready "$owner" "$pods")"
}

# Says whether node $1 still exists. Stops the script if it is not cordoned and empty.
is_drained() {
  local found pods
  found=$(kubectl get node --ignore-not-found --output='jsonpath={.kind},{.spec.unschedulable}' \
    -- "$1") || fail "cannot read the node."
  [[ -n $found ]] || return 1
  [[ $found == Node,true ]] || fail "$(printf '%q is not cordoned.' "$1")"
  pods=$(pod_states --all-namespaces --field-selector="spec.nodeName=$1") || fail "cannot list pods."
  if grep -q -v -E '^$|^[^,]*,(DaemonSet|Node),|,(Succeeded|Failed)$' <<<"$pods"; then
    fail "$(printf '%q runs pods that the plan does not know. Make a new plan.' "$1")"
  fi
}

is_gone() {
  local found
  found=$(kubectl get node --ignore-not-found --output=name -- "$1") && [[ -z $found ]]
}

# Prints the Ready nodes of instance type $1 in zone $2.
ready_nodes() {
  local ready='.status.conditions[?(@.type=="Ready")].status'
  kubectl get nodes --selector="node.kubernetes.io/instance-type=$1,topology.kubernetes.io/zone=$2" \
    --output="jsonpath={range .items[*]}{.metadata.name},{$ready}{'\n'}{end}" | sed -n 's/,True$//p'
}

note_nodes() { known_nodes=$(ready_nodes "$1" "$2"); }

# Says whether such a node has joined since note_nodes, and its DaemonSet pods are Ready.
has_joined() {
  local node pods
  node=$(ready_nodes "$1" "$2" | grep -v -x -F "${known_nodes:-none}") || return 1
  pods=$(pod_states --all-namespaces --field-selector="spec.nodeName=${node%%$'\n'*}") || return 1
  ! grep -q -E '^[^,]*,DaemonSet,[^,]*,(False)?,' <<<"$pods"
}

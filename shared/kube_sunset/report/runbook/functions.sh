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

request_eviction() {
  kubectl create --raw "/api/v1/namespaces/$1/pods/$2/eviction" --filename=- >/dev/null \
    <<<"{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$2\"}}"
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
  await "the eviction of $1/$2 to be allowed" request_eviction "$1" "$2"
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

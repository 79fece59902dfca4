# Growing and copying node groups. Each command runs in a subshell and stops at its first error,
# so these functions can also be pasted into bash. There, "!" needs the space after it.

stop() {
  printf 'Stopped: %s\n' "$*" >&2
  exit 1
}

call() { AWS_PAGER='' aws "$1" "$2" ${region:+"--region=$region"} "${@:3}" </dev/null; }
eks() { call eks "$1" --cluster-name="$cluster" --nodegroup-name="$2" "${@:3}"; }
asg() { call autoscaling "$1" --auto-scaling-group-name="$2" "${@:3}"; }

# Each of these prints query $2 of $1, as text or in format $3.
read_nodegroup() { eks describe-nodegroup "$1" --query "nodegroup | $2" --output "${3:-text}"; }
read_asg() {
  call autoscaling describe-auto-scaling-groups --auto-scaling-group-names="$1" \
    --query "AutoScalingGroups[0] | $2" --output "${3:-text}"
}
read_template() {
  call ec2 describe-launch-template-versions --launch-template-id="${1%%$'\t'*}" \
    --versions="${1##*$'\t'}" --query "LaunchTemplateVersions[0].LaunchTemplateData | $2" \
    --output "${3:-text}"
}

literal() { printf "'%s'" "$(printf '%s' "$1" | sed "s/'/\\\\'/g")"; }

# Prints a query for those of the named fields that are set, because the CLI refuses a null.
fields() {
  local name
  printf 'merge(`{}`'
  for name; do printf ', %s && {%s: %s} || `{}`' "$name" "$name" "$name"; done
  printf ')'
}

# Stops with reason $4 if reader $1 finds that query $3 holds for $2.
refuse() {
  local found
  found=$("$1" "$2" "($3) && 'yes' || ''")
  [[ -z $found ]] || stop "$old cannot be copied: $4. Create $new yourself, and make a new plan."
}

# Sets $found to the name of managed group $1's Auto Scaling group.
find_asg() {
  found=$(read_nodegroup "$1" 'resources.autoScalingGroups[].name')
  [[ -n $found && $found != None && $found != *$'\t'* ]] ||
    stop "node group $1 does not have exactly one Auto Scaling group."
}

# Sets $subnets to those of the JSON list $1 that are in the zones after it, joined by commas.
find_subnets() {
  local each ids
  subnets=''
  for each in "${@:2}"; do
    ids=$(call ec2 describe-subnets --subnet-ids "$1" --output text \
      --query "join(',', Subnets[?AvailabilityZone == $(literal "$each")].SubnetId)")
    [[ -n $ids ]] || stop "$old has no subnet in $each."
    subnets+=${subnets:+,}$ids
  done
}

json_list() { printf '["%s"]' "$(printf '%s' "$1" | sed 's/ //g; s/,/","/g')"; }

check_template() {
  refuse read_template "$1" InstanceRequirements 'its launch template picks types by attributes'
  refuse read_template "$1" 'NetworkInterfaces[?Ipv6Addresses]' 'its launch template has fixed addresses'
  refuse read_template "$1" 'CpuOptions.CoreCount || CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId' \
    'its launch template has a core count or a capacity reservation for the old type'
}

# Sets $template to the ID of a copy of template $1 that names $type. A new version of the old
# template would reach every group that follows $Latest.
copy_template() {
  local data metadata
  metadata=$(fields HttpTokens HttpPutResponseHopLimit HttpEndpoint HttpProtocolIpv6 InstanceMetadataTags)
  data=$(read_template "$1" "merge(@, {InstanceType: $(literal "$type")},
    Operator && {Operator: Operator | $(fields Principal)} || \`{}\`,
    MetadataOptions && {MetadataOptions: MetadataOptions | $metadata} || \`{}\`)" json)
  template=$(call ec2 create-launch-template --launch-template-name="${cluster:+$cluster-}$new" \
    --launch-template-data "$data" --query LaunchTemplate.LaunchTemplateId --output text)
}

# Cluster Autoscaler would take these tags' word for the new group's name, type, size and zone, and
# eksctl would take the copy for the old group.
true_tags() {
  local key hint='k8s.io/cluster-autoscaler/node-template'
  printf "! starts_with(%s, 'aws:')" "$1"
  printf " && ! ends_with(%s, '%s')" "$1" /nodegroup-name "$1" /nodegroup
  for key in resources/{cpu,memory} label/{node,beta}.kubernetes.io/instance-type \
    label/{topology.kubernetes.io,failure-domain.beta.kubernetes.io,topology.ebs.csi.aws.com}/zone; do
    printf " && %s != '%s'" "$1" "$hint/$key"
  done
}

# Calls action $1 on Auto Scaling group $to with each request that query $2 makes of group $from,
# or of the reply to action $3. One at a time, because the calls take only ten items.
repeat_on_copy() {
  local requests request query="($2)[].[to_string(@)] || \`[]\`"
  if (($# > 2)); then
    requests=$(asg "$3" "$from" --query "$query" --output text)
  else
    requests=$(read_asg "$from" "$query")
  fi
  while IFS= read -r request; do
    [[ -z $request ]] || asg "$1" "$to" --cli-input-json "$request"
  done <<<"$requests"
}

# Copies what takes calls of its own from Auto Scaling group $from to $to. $1 filters the hooks.
copy_attachments() {
  local topics topic types left
  repeat_on_copy attach-traffic-sources \
    "TrafficSources[?Type != 'elb' && Type != 'elbv2'].{TrafficSources: [@]}"
  repeat_on_copy put-lifecycle-hook "LifecycleHooks[$1] | [].$(fields LifecycleHookName \
    LifecycleTransition RoleARN NotificationTargetARN NotificationMetadata HeartbeatTimeout \
    DefaultResult)" describe-lifecycle-hooks
  repeat_on_copy enable-metrics-collection \
    '[EnabledMetrics[0] && {Granularity: EnabledMetrics[0].Granularity, Metrics: EnabledMetrics[].Metric}] | [?@]'
  repeat_on_copy suspend-processes \
    "SuspendedProcesses[?ProcessName != 'Launch'].{ScalingProcesses: [ProcessName]}"
  local describe=(call autoscaling describe-notification-configurations --auto-scaling-group-names="$from")
  topics=$("${describe[@]}" --query 'NotificationConfigurations[].[TopicARN] || `[]`' --output text | sort -u)
  for topic in $topics; do
    types=$("${describe[@]}" --output json \
      --query "NotificationConfigurations[?TopicARN == '$topic'].NotificationType")
    asg put-notification-configuration "$to" --topic-arn="$topic" --notification-types "$types"
  done
  left=$(asg describe-policies "$from" --query 'ScalingPolicies[].PolicyName || `[]`' --output text)
  [[ -z $left ]] || echo "WARNING: the scaling policies of $old are not copied: they would remove nodes that are not drained."
  left=$(asg describe-scheduled-actions "$from" --query 'ScheduledUpdateGroupActions[].ScheduledActionName || `[]`' --output text)
  [[ -z $left ]] || echo "WARNING: the scheduled actions of $old are not copied: their sizes are for that group."
  left=$(read_asg "$from" "WarmPoolConfiguration && 'yes' || ''")
  [[ -z $left ]] || echo "WARNING: the warm pool of $old is not copied: the plan does not count its cost."
}

# Stops unless the CLI can name the zone of a launch, which a copy with more zones, $@, needs.
check_zonal_launch() {
  (($# == 0)) || call autoscaling launch-instances --generate-cli-skeleton input >/dev/null ||
    stop "$new spans zones, and this AWS CLI has no launch-instances. Update it."
}

# Prints the ID and the zone of each instance that Auto Scaling group $1 counts.
instances() {
  read_asg "$1" "Instances[?starts_with(LifecycleState, 'Pending') || LifecycleState == 'InService']
    .[InstanceId, AvailabilityZone] || \`[]\`"
}

# Adds an instance in $zone to Auto Scaling group $1, which has several zones and a size of $size.
launch_in_zone() {
  local before zones each count here fewest=$size suspended result
  before=$(instances "$1")
  zones=$(read_asg "$1" AvailabilityZones)
  for each in $zones; do
    count=$(grep -c -e $'\t'"$each\$" <<<"$before" || true)
    [[ $each != "$zone" ]] || here=$count
    ((count >= fewest)) || fewest=$count
  done
  suspended=$(read_asg "$1" "SuspendedProcesses[?ProcessName == 'AZRebalance'] && 'yes' || ''")
  if ((here > fewest)) && [[ -z $suspended ]]; then
    asg suspend-processes "$1" --scaling-processes '["AZRebalance"]'
    echo "WARNING: AZRebalance is now suspended on $1: with uneven zones it would terminate a node that is not drained."
  fi
  if result=$(asg launch-instances "$1" --requested-capacity 1 --availability-zones "$(json_list "$zone")" \
    --output text --query "Instances[0].InstanceIds[0] && 'yes' || Errors[0].ErrorMessage"); then
    [[ $result == yes ]] || stop "$1 could not launch an instance in $zone: $result"
    return
  fi
  # Older CLIs lack that call, and AWS refuses it for some groups. A larger size fills an emptiest zone.
  count=$(read_asg "$1" DesiredCapacity)
  [[ $count == "$size" ]] || stop "the size of $1 went from $size to $count. See whether it has a new instance in $zone."
  ((here == fewest)) || stop "without launch-instances, $1 would grow in an emptier zone than $zone."
  echo "Raising the size of $1 instead, and checking the zone."
  asg set-desired-capacity "$1" --desired-capacity "$((size + 1))"
  for _ in {1..60}; do
    result=$(instances "$1" | grep -v -x -F "${before:-none}" || true)
    [[ -z $result ]] || break
    sleep 5
  done
  [[ -n $result ]] || stop "$1 has launched nothing in five minutes. Its scaling activities say why."
  grep -q -e $'\t'"$zone\$" <<<"$result" ||
    stop "$1 launched ${result//$'\t'/ in }, and the plan needs $zone. Make a new plan, which counts that node."
}

# REGION GROUP ZONE
grow_auto_scaling_group() (
  set -euo pipefail
  region=$1 zone=$3
  size=$(read_asg "$2" DesiredCapacity)
  [[ $size =~ ^[0-9]+$ ]] || stop "cannot read the size of Auto Scaling group $2."
  lacking=$(read_asg "$2" "! contains(AvailabilityZones, $(literal "$zone")) && 'yes' || ''")
  [[ -z $lacking ]] || stop "Auto Scaling group $2 has no subnet in $zone."
  several=$(read_asg "$2" "AvailabilityZones[1] && 'yes' || ''")
  if [[ -n $several ]]; then
    launch_in_zone "$2"
  else
    asg set-desired-capacity "$2" --desired-capacity "$((size + 1))"
  fi
)

# REGION CLUSTER GROUP ZONE. EKS's desiredSize lags behind the Auto Scaling group's size, so it is
# neither read nor set.
grow_managed_group() (
  set -euo pipefail
  region=$1 cluster=$2
  call eks wait nodegroup-active --cluster-name="$cluster" --nodegroup-name="$3"
  find_asg "$3"
  grow_auto_scaling_group "$region" "$found" "$4"
)

# REGION OLD NEW. Once its zones are even again, the copy rebalances them if the old group does.
rebalance_auto_scaling_group() (
  set -euo pipefail
  region=$1
  suspended=$(read_asg "$2" "SuspendedProcesses[?ProcessName == 'AZRebalance'] && 'yes' || ''")
  [[ -n $suspended ]] || asg resume-processes "$3" --scaling-processes '["AZRebalance"]'
)

# REGION CLUSTER OLD NEW
rebalance_managed_group() (
  set -euo pipefail
  region=$1 cluster=$2
  find_asg "$3"
  from=$found
  find_asg "$4"
  rebalance_auto_scaling_group "$region" "$from" "$found"
)

# REGION OLD NEW TYPE ZONE MAX_SIZE CAPACITY_TYPE OTHER_ZONE... The copy starts empty, so that its
# first node gets the hooks too.
copy_auto_scaling_group() (
  set -euo pipefail
  region=$1 old=$2 new=$3 type=$4 zone=$5 most=$6 capacity=$7 cluster='' from=$2 to=$3
  check_zonal_launch "${@:8}"
  refuse read_asg "$old" '!AutoScalingGroupName' 'there is no Auto Scaling group of that name'
  refuse read_asg "$old" LaunchConfigurationName 'a launch configuration fixes its instance type'
  refuse read_asg "$old" Operator.Principal 'another service operates it'
  refuse read_asg "$old" '!VPCZoneIdentifier' 'it names no subnets'
  refuse read_asg "$old" 'MixedInstancesPolicy.LaunchTemplate.Overrides[?LaunchTemplateSpecification || ImageId]' \
    'its types have launch templates or images of their own'
  refuse read_asg "$old" CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationIds \
    'its capacity reservations are for the old type'
  mixed='OnDemandPercentageAboveBaseCapacity < `100` && (OnDemandPercentageAboveBaseCapacity > `0` || OnDemandBaseCapacity > `0`)'
  [[ -n $capacity ]] || refuse read_asg "$old" "MixedInstancesPolicy.InstancesDistribution | $mixed" \
    'it mixes spot and on-demand nodes, and the plan does not say which these are'
  if [[ $capacity == spot ]]; then share=0; else share=100; fi
  subnets=$(read_asg "$old" VPCZoneIdentifier)
  find_subnets "$(json_list "$subnets")" "$zone" "${@:8}"
  spec='(LaunchTemplate || MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification)'
  template=$(read_asg "$old" "$spec.[LaunchTemplateId, Version || '\$Default']")
  check_template "$template"
  launch="{MixedInstancesPolicy: {
    InstancesDistribution: (MixedInstancesPolicy.InstancesDistribution || \`{}\`) | merge(@, $mixed &&
      {OnDemandBaseCapacity: \`0\`, OnDemandPercentageAboveBaseCapacity: \`$share\`} || \`{}\`),
    LaunchTemplate: {LaunchTemplateSpecification: $spec | $(fields LaunchTemplateId Version),
      Overrides: [{InstanceType: $(literal "$type")}]}}}"
  # A mixed instances policy refuses a template that asks for spot.
  market=$(read_template "$template" "InstanceMarketOptions.MarketType || ''")
  if [[ -n $market ]]; then
    copy_template "$template"
    launch="{LaunchTemplate: {LaunchTemplateId: '$template', Version: '1'}}"
  fi
  request=$(read_asg "$old" "merge($launch,
    {Tags: (Tags || \`[]\`)[?$(true_tags Key)].{Key: Key, Value: Value || '', PropagateAtLaunch: PropagateAtLaunch}},
    $(fields LoadBalancerNames TargetGroupARNs HealthCheckType HealthCheckGracePeriod \
      DefaultCooldown DefaultInstanceWarmup PlacementGroup TerminationPolicies Context \
      NewInstancesProtectedFromScaleIn CapacityRebalance DeletionProtection ServiceLinkedRoleARN \
      MaxInstanceLifetime InstanceMaintenancePolicy InstanceLifecyclePolicy \
      AvailabilityZoneDistribution AvailabilityZoneImpairmentPolicy CapacityReservationSpecification))" json)
  asg create-auto-scaling-group "$new" --cli-input-json "$request" \
    --vpc-zone-identifier "$subnets" --min-size 0 --max-size "$most" --desired-capacity 0
  copy_attachments '*'
  grow_auto_scaling_group "$region" "$new" "$zone"
)

# REGION CLUSTER OLD NEW TYPE ZONE MAX_SIZE OTHER_ZONE...
copy_managed_group() (
  set -euo pipefail
  region=$1 cluster=$2 old=$3 new=$4 type=$5 zone=$6 most=$7
  check_zonal_launch "${@:8}"
  find_asg "$old"
  from=$found
  refuse read_asg "$from" '!AutoScalingGroupName' 'its Auto Scaling group cannot be found'
  refuse read_nodegroup "$old" "capacityType == 'CAPACITY_BLOCK'" 'its Capacity Block is for the old type'
  version=$(call eks describe-cluster --name="$cluster" --query cluster.version --output text)
  refuse read_nodegroup "$old" "amiType != 'CUSTOM' && version != '$version'" \
    "it is not on the cluster's version, $version, and EKS creates groups on no other"
  subnets=$(read_nodegroup "$old" subnets json)
  find_subnets "$subnets" "$zone" "${@:8}"
  launch="merge({instanceTypes: [$(literal "$type")]}, launchTemplate &&
    {launchTemplate: launchTemplate | $(fields id version)} || $(fields diskSize remoteAccess))"
  template=$(read_nodegroup "$old" "launchTemplate && [launchTemplate.id, launchTemplate.version || '\$Default'] || ''")
  if [[ -n $template ]]; then
    check_template "$template"
    # EKS refuses instanceTypes beside a template that names a type.
    named=$(read_template "$template" "InstanceType || ''")
    if [[ -n $named ]]; then
      copy_template "$template"
      launch="{launchTemplate: {id: '$template', version: '1'}}"
    fi
  fi
  # A query cannot filter a map, so one query lists the tags for the next.
  tags=$(read_nodegroup "$old" "join(', ', keys(tags || \`{}\`)[?$(true_tags @)].join('', ['\"', @, '\": tags.\"', @, '\"']))")
  if [[ -n $tags ]]; then tags="{tags: {$tags}}"; else tags='`{}`'; fi
  # eksctl drains a group by this label.
  label='"alpha.eksctl.io/nodegroup-name"'
  request=$(read_nodegroup "$old" "merge($launch, $tags,
    amiType != 'CUSTOM' && $(fields amiType version releaseVersion) || \`{}\`,
    $(fields nodeRole capacityType labels taints updateConfig nodeRepairConfig),
    labels.$label && {labels: merge(labels, {$label: $(literal "$new")})} || \`{}\`)" json)
  eks create-nodegroup "$new" --cli-input-json "$request" --subnets "$(json_list "$subnets")" \
    --scaling-config "minSize=0,maxSize=$most,desiredSize=0"
  call eks wait nodegroup-active --cluster-name="$cluster" --nodegroup-name="$new"
  find_asg "$new"
  to=$found
  repeat_on_copy update-auto-scaling-group "[$(fields HealthCheckType HealthCheckGracePeriod \
    DefaultCooldown DefaultInstanceWarmup MaxInstanceLifetime TerminationPolicies \
    NewInstancesProtectedFromScaleIn CapacityRebalance InstanceMaintenancePolicy)]"
  repeat_on_copy attach-load-balancers 'LoadBalancerNames[].{LoadBalancerNames: [@]}'
  repeat_on_copy attach-load-balancer-target-groups 'TargetGroupARNs[].{TargetGroupARNs: [@]}'
  tags=$(read_asg "$from" "(Tags || \`[]\`)[?$(true_tags Key) && ! starts_with(Key, 'eks:')].{
    ResourceId: $(literal "$to"), ResourceType: 'auto-scaling-group',
    Key: Key, Value: Value || '', PropagateAtLaunch: PropagateAtLaunch}" json)
  [[ $tags == '[]' ]] || call autoscaling create-or-update-tags --tags "$tags"
  # EKS gives each group these two hooks itself.
  copy_attachments "?LifecycleHookName != 'Launch-LC-Hook' && LifecycleHookName != 'Terminate-LC-Hook'"
  grow_auto_scaling_group "$region" "$to" "$zone"
)

AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: kube-sunset reads Kubernetes clusters and advises which nodes to retire or swap.

Parameters:
  ClusterName:
    Type: String
    Default: ""
    AllowedPattern: "([0-9A-Za-z][0-9A-Za-z_-]{0,99})?"
    Description: An EKS cluster in this account and region. The stack adds its access entry.
  MoreClusters:
    Type: String
    Default: ""
    MaxLength: 1200
    Description: >-
      Other clusters, separated by commas: NAME, REGION/NAME or ACCOUNT/REGION/NAME, with @SECRET
      after it for a kubeconfig.
  Schedule:
    Type: String
    Default: rate(30 minutes)
    AllowedPattern: '(rate|cron)\(.+\)'
    Description: How often every cluster is analysed, whatever events come between.
  Email:
    Type: String
    Default: ""
    Description: The address that gets advice and alarms. It must confirm the subscription.
  SlackSecretName:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9/_+=.@-]*"
    Description: The name of a secret in Secrets Manager that holds a Slack webhook URL.
  Policy:
    Type: String
    Default: ""
    MaxLength: 1200
    Description: "Settings in TOML, with ; between them, such as plan.max_new_groups=2;plan.headroom=10"
  Demand:
    Type: String
    Default: peak
    AllowedValues: [peak, now]
    Description: Keep room for the peak and for rollouts, or plan for the moment of each run alone.
  Prometheus:
    Type: String
    Default: ""
    MaxLength: 250
    AllowedPattern: "((https?|service)://[^@?# ]+)?"
    Description: >-
      Where the history is read: a URL, or service://NAMESPACE/NAME:PORT in each cluster. Without
      it, the history is built from the stack's own runs.
  PrometheusSelector:
    Type: String
    Default: ""
    MaxLength: 150
    Description: Picks a cluster in a shared store, such as cluster="$CLUSTER", which stands for its name.
  PrometheusTenant:
    Type: String
    Default: ""
    MaxLength: 150
    Description: Sent as X-Scope-OrgID.
  PrometheusSecretName:
    Type: String
    Default: ""
    MaxLength: 150
    AllowedPattern: "[A-Za-z0-9/_+=.@-]*"
    Description: A secret in Secrets Manager with JSON that has a token, or a username and a password.
  PrometheusWorkspaceArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:aps:.+)?"
    Description: A workspace of Amazon Managed Prometheus that the stack may query.
  CostExplorer:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: >-
      Ask Cost Explorer what else uses a Compute Savings Plan. AWS charges $0.01 a day for each
      account that has one.
  MinimumSaving:
    Type: Number
    Default: 25
    MinValue: 0
    Description: Dollars a month that advice must save, or add to open advice, to be sent.
  Notify:
    Type: String
    Default: weekly
    AllowedValues: [weekly, each]
    Description: >-
      What people get: a weekly digest, and between two only a large new saving or the withdrawal
      of a plan that they were sent. With each, every plan and no digest. SQS gets everything.
  DigestSchedule:
    Type: String
    Default: cron(0 8 ? * MON *)
    AllowedPattern: '(rate|cron)\(.+\)'
    Description: When the digest is sent, in UTC.
  LargeSavingPercent:
    Type: Number
    Default: 10
    MinValue: 0
    MaxValue: 100
    Description: The share of a cluster's bill from which a new saving does not wait for the digest.
  RepairPlans:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: >-
      Keep a plan open while most of its saving holds. With false, it is withdrawn as soon as it
      would need a repair.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets for the analyze function, where a cluster's endpoint is private.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups for the analyze function. Needed with SubnetIds.
  OrganizationId:
    Type: String
    Default: ""
    AllowedPattern: "(o-[a-z0-9]{10,32})?"
    Description: An organisation whose accounts may forward their EC2 events to this one.
  DebounceSeconds:
    Type: Number
    Default: 300
    MinValue: 0
    MaxValue: 899
    Description: The events of this many seconds lead to one analysis.
  Concurrency:
    Type: Number
    Default: 5
    MinValue: 2
    MaxValue: 1000
    Description: The most clusters that are analysed at once.
  RetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 60, 90, 180, 365]
    Description: How long logs and each run's files are kept.
  AlarmAfterHours:
    Type: Number
    Default: 6
    MinValue: 1
    MaxValue: 168
    Description: Raise an alarm after this long with no successful analysis.

Rules:
  VpcNeedsSecurityGroup:
    RuleCondition: !Not [!Contains [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Contains [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds.

Conditions:
  HasCluster: !Not [!Equals [!Ref ClusterName, ""]]
  HasEmail: !Not [!Equals [!Ref Email, ""]]
  HasSlack: !Not [!Equals [!Ref SlackSecretName, ""]]
  HasDigest: !Equals [!Ref Notify, weekly]
  HasPrometheusSecret: !Not [!Equals [!Ref PrometheusSecretName, ""]]
  HasWorkspace: !Not [!Equals [!Ref PrometheusWorkspaceArn, ""]]
  HasCostExplorer: !Equals [!Ref CostExplorer, "true"]
  HasVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasOrganization: !Not [!Equals [!Ref OrganizationId, ""]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64]
    Handler: app.handler
    MemorySize: 512
    Timeout: 60
    Layers: [!Ref CoreLayer]
    Environment:
      Variables:
        ACCOUNT_ID: !Ref AWS::AccountId
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        POWERTOOLS_METRICS_NAMESPACE: KubeSunset

Resources:
  # ---- Code

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: x86_64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      Description: kube_sunset, and the packages that every function needs.
      ContentUri: layers
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64]
      RetentionPolicy: Delete

  AnalysisLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: x86_64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-analysis
      Description: The packages that read a cluster, search for a plan and draw it.
      ContentUri: layers
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64]
      RetentionPolicy: Delete

  # ---- analyze

  AnalyzeFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-analyze
      CodeUri: functions/analyze
      Role: !GetAtt AnalyzeRole.Arn
      LoggingConfig: {LogGroup: !Ref AnalyzeLogs}
      Layers: [!Ref AnalysisLayer]
      # The most that a new account may use.
      MemorySize: 3008
      Timeout: 600
      # A request for a locked cluster goes back to the queue, which Lambda takes for a loop.
      RecursiveLoop: Allow
      VpcConfig: !If
        - HasVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      Environment:
        Variables:
          CLUSTERS: !Sub ${ClusterName},${MoreClusters}
          TABLE_NAME: !Ref Table
          BUCKET_NAME: !Ref Bucket
          REQUEST_QUEUE_URL: !Ref RequestQueue
          URGENT_QUEUE_URL: !Ref UrgentQueue
          ROLE_ARN: !GetAtt AnalyzeRole.Arn
          ADVICE_TOPIC_ARN: !Ref AdviceTopic
          MORE_ADVICE_TOPIC_ARN: !Ref MoreAdviceTopic
          PEOPLE_TOPIC_ARN: !Ref PeopleTopic
          POLICY: !Ref Policy
          DEMAND: !Ref Demand
          PROMETHEUS: !Ref Prometheus
          PROMETHEUS_SELECTOR: !Ref PrometheusSelector
          PROMETHEUS_TENANT: !Ref PrometheusTenant
          PROMETHEUS_SECRET_NAME: !Ref PrometheusSecretName
          MINIMUM_SAVING: !Ref MinimumSaving
          NOTIFY: !Ref Notify
          LARGE_SAVING_PERCENT: !Ref LargeSavingPercent
          REPAIR_PLANS: !Ref RepairPlans
      Events:
        # Interruptions have their own queue, so that they do not wait behind long analyses.
        Interruptions:
          Type: SQS
          Properties:
            Queue: !GetAtt UrgentQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref Concurrency}
        Requests:
          Type: SQS
          Properties:
            Queue: !GetAtt RequestQueue.Arn
            # Each cluster gets the whole timeout.
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref Concurrency}

  AnalyzeLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-analyze
      RetentionInDays: !Ref RetentionDays

  AnalyzeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: analyze
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt AnalyzeLogs.Arn
              - Effect: Allow
                Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:SendMessage"]
                Resource: [!GetAtt RequestQueue.Arn, !GetAtt UrgentQueue.Arn]
              - !If
                - HasVpc
                - Effect: Allow
                  Action:
                    - ec2:CreateNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DeleteNetworkInterface
                    - ec2:AssignPrivateIpAddresses
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*
              - Effect: Allow
                Action: eks:DescribeNodegroup
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:nodegroup/*
              # These calls cannot be limited to a resource.
              - Effect: Allow
                Action:
                  - ec2:DescribeInstances
                  - ec2:DescribeInstanceStatus
                  - ec2:DescribeInstanceTypeOfferings
                  - ec2:DescribeSubnets
                  - autoscaling:DescribeAutoScalingGroups
                Resource: "*"
              - Effect: Allow
                Action: sts:AssumeRole
                Resource: !Sub arn:${AWS::Partition}:iam::*:role/kube-sunset-reader
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:kube-sunset/kubeconfig/*
              - !If
                - HasPrometheusSecret
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${PrometheusSecretName}-??????
                - !Ref AWS::NoValue
              - !If
                - HasWorkspace
                - {Effect: Allow, Action: "aps:QueryMetrics", Resource: !Ref PrometheusWorkspaceArn}
                - !Ref AWS::NoValue
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:ConditionCheckItem
                Resource: !GetAtt Table.Arn
              # Without this, S3 answers 403 and not 404 for a key that is missing.
              - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt Bucket.Arn}
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${Bucket.Arn}/*"}
              - {Effect: Allow, Action: "s3:PutObject", Resource: !Sub "${Bucket.Arn}/runs/*"}
              - {Effect: Allow, Action: "s3:PutObject", Resource: !Sub "${Bucket.Arn}/history/*"}
              - Effect: Allow
                Action: sns:Publish
                Resource: [!Ref AdviceTopic, !Ref MoreAdviceTopic, !Ref PeopleTopic]

  AccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: HasCluster
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt AnalyzeRole.Arn
      KubernetesGroups: [kube-sunset-readers]

  # ---- node_events

  NodeEventsFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-node-events
      CodeUri: functions/node_events
      Role: !GetAtt NodeEventsRole.Arn
      LoggingConfig: {LogGroup: !Ref NodeEventsLogs}
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeliveryDeadLetters.Arn}
      Environment:
        Variables:
          CLUSTERS: !Sub ${ClusterName},${MoreClusters}
          TABLE_NAME: !Ref Table
          BUCKET_NAME: !Ref Bucket
          REQUEST_QUEUE_URL: !Ref RequestQueue
          URGENT_QUEUE_URL: !Ref UrgentQueue
          DEBOUNCE_SECONDS: !Ref DebounceSeconds
      Events:
        Schedule:
          Type: Schedule
          Properties: {Schedule: !Ref Schedule}
        InstanceState:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Instance State-change Notification]
              detail: {state: [running, stopped, terminated]}
        Scaling:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.ec2, aws.autoscaling]
              detail-type:
                - EC2 Spot Instance Interruption Warning
                - EC2 Instance Rebalance Recommendation
                - EC2 Instance Launch Successful
                - EC2 Instance Launch Unsuccessful
                - EC2 Instance Terminate Successful
                - EC2 Instance Terminate Unsuccessful

  NodeEventsLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-node-events
      RetentionInDays: !Ref RetentionDays

  NodeEventsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: node-events
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt NodeEventsLogs.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt RequestQueue.Arn, !GetAtt UrgentQueue.Arn, !GetAtt DeliveryDeadLetters.Arn]
              - Effect: Allow
                Action: ["ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"]
                Resource: "*"
              - Effect: Allow
                Action: sts:AssumeRole
                Resource: !Sub arn:${AWS::Partition}:iam::*:role/kube-sunset-reader
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["events#*"]}}
              - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt Bucket.Arn}
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${Bucket.Arn}/config/clusters.txt"}

  ForwardedEvents:
    Type: AWS::Events::EventBusPolicy
    Condition: HasOrganization
    Properties:
      StatementId: !Sub ${AWS::StackName}-forwarded
      Statement:
        Effect: Allow
        Principal: "*"
        Action: events:PutEvents
        Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
        Condition:
          StringEquals: {"aws:PrincipalOrgID": !Ref OrganizationId}
          "ForAllValues:StringEquals": {"events:source": [aws.ec2, aws.autoscaling]}

  # ---- refresh_catalog

  RefreshCatalogFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-refresh-catalog
      CodeUri: functions/refresh_catalog
      Role: !GetAtt RefreshCatalogRole.Arn
      LoggingConfig: {LogGroup: !Ref RefreshCatalogLogs}
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeliveryDeadLetters.Arn}
      MemorySize: 1769
      Timeout: 900
      Environment:
        Variables:
          CLUSTERS: !Sub ${ClusterName},${MoreClusters}
          BUCKET_NAME: !Ref Bucket
          COST_EXPLORER: !Ref CostExplorer
      Events:
        Daily:
          Type: Schedule
          Properties: {Schedule: rate(1 day)}

  RefreshCatalogLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-refresh-catalog
      RetentionInDays: !Ref RetentionDays

  RefreshCatalogRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: refresh-catalog
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt RefreshCatalogLogs.Arn
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt DeliveryDeadLetters.Arn}
              - Effect: Allow
                Action:
                  - pricing:GetProducts
                  - ec2:DescribeInstanceTypes
                  - ec2:DescribeSpotPriceHistory
                  - ec2:DescribeReservedInstances
                  - savingsplans:DescribeSavingsPlanRates
                  - savingsplans:DescribeSavingsPlans
                Resource: "*"
              - !If
                - HasCostExplorer
                - {Effect: Allow, Action: "ce:GetSavingsPlansCoverage", Resource: "*"}
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: sts:AssumeRole
                Resource: !Sub arn:${AWS::Partition}:iam::*:role/kube-sunset-reader
              - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt Bucket.Arn}
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${Bucket.Arn}/config/clusters.txt"}
              - {Effect: Allow, Action: ["s3:GetObject", "s3:PutObject"], Resource: !Sub "${Bucket.Arn}/catalog/*"}

  # ---- send_digest

  SendDigestFunction:
    Type: AWS::Serverless::Function
    Condition: HasDigest
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-send-digest
      CodeUri: functions/send_digest
      Role: !GetAtt SendDigestRole.Arn
      LoggingConfig: {LogGroup: !Ref SendDigestLogs}
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeliveryDeadLetters.Arn}
      Timeout: 300
      Environment:
        Variables:
          CLUSTERS: !Sub ${ClusterName},${MoreClusters}
          TABLE_NAME: !Ref Table
          BUCKET_NAME: !Ref Bucket
          ADVICE_TOPIC_ARN: !Ref AdviceTopic
          MORE_ADVICE_TOPIC_ARN: !Ref MoreAdviceTopic
          PEOPLE_TOPIC_ARN: !Ref PeopleTopic
          MINIMUM_SAVING: !Ref MinimumSaving
      Events:
        Weekly:
          Type: Schedule
          Properties: {Schedule: !Ref DigestSchedule}

  SendDigestLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasDigest
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-send-digest
      RetentionInDays: !Ref RetentionDays

  SendDigestRole:
    Type: AWS::IAM::Role
    Condition: HasDigest
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: send-digest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt SendDigestLogs.Arn
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt DeliveryDeadLetters.Arn}
              - {Effect: Allow, Action: "dynamodb:Query", Resource: !GetAtt Table.Arn}
              - Effect: Allow
                Action: ["dynamodb:PutItem", "dynamodb:ConditionCheckItem"]
                Resource: !GetAtt Table.Arn
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["digest#*"]}}
              - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt Bucket.Arn}
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Sub "${Bucket.Arn}/config/clusters.txt"}
              - {Effect: Allow, Action: "s3:PutObject", Resource: !Sub "${Bucket.Arn}/runs/digests/*"}
              - {Effect: Allow, Action: "sns:Publish", Resource: [!Ref MoreAdviceTopic, !Ref PeopleTopic]}

  # ---- notify_slack

  NotifySlackFunction:
    Type: AWS::Serverless::Function
    Condition: HasSlack
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-notify-slack
      CodeUri: functions/notify_slack
      Role: !GetAtt NotifySlackRole.Arn
      LoggingConfig: {LogGroup: !Ref NotifySlackLogs}
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeliveryDeadLetters.Arn}
      Timeout: 120
      Environment:
        Variables:
          TABLE_NAME: !Ref Table
          SLACK_SECRET_NAME: !Ref SlackSecretName
      Events:
        Advice:
          Type: SNS
          Properties:
            Topic: !Ref AdviceTopic
            FilterPolicy: {for_people: ["true"]}
            RedrivePolicy: {deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn}
        MoreAdvice:
          Type: SNS
          Properties:
            Topic: !Ref MoreAdviceTopic
            FilterPolicy: {for_people: ["true"]}
            RedrivePolicy: {deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn}

  NotifySlackLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasSlack
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-notify-slack
      RetentionInDays: !Ref RetentionDays

  NotifySlackRole:
    Type: AWS::IAM::Role
    Condition: HasSlack
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: notify-slack
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt NotifySlackLogs.Arn
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt DeliveryDeadLetters.Arn}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SlackSecretName}-??????
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["slack#*"]}}

  # ---- State

  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      SSESpecification: {SSEEnabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Bucket:
    Type: AWS::S3::Bucket
    # CloudFormation cannot delete a bucket that has files, and would fail to remove the stack.
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Id: runs, Status: Enabled, Prefix: runs/, ExpirationInDays: !Ref RetentionDays}
          # Each run writes its cluster's history again, so only an unused one expires.
          - {Id: history, Status: Enabled, Prefix: history/, ExpirationInDays: 90}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  # ---- Queues and topics

  RequestQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 900
      RedrivePolicy: {deadLetterTargetArn: !GetAtt RequestDeadLetters.Arn, maxReceiveCount: 3}

  # Its retries come too late, so the analysis that the same event asks for covers a failure.
  UrgentQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 900
      RedrivePolicy: {deadLetterTargetArn: !GetAtt RequestDeadLetters.Arn, maxReceiveCount: 3}

  RequestDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  DeliveryDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  AdviceQueue:
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  AllAdviceQueue:
    Type: AWS::SQS::Queue
    Properties: {SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  TopicDeliveries:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref AdviceQueue, !Ref AllAdviceQueue, !Ref DeliveryDeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: sns.amazonaws.com}
            Action: sqs:SendMessage
            Resource: "*"
            Condition: {ArnEquals: {"aws:SourceArn": [!Ref AdviceTopic, !Ref MoreAdviceTopic]}}

  # CloudWatch cannot publish alarms under AWS's own key for SNS, so the stack has one.
  TopicKey:
    Type: AWS::KMS::Key
    Properties:
      Description: !Sub Encrypts the topics of ${AWS::StackName}.
      EnableKeyRotation: true
      PendingWindowInDays: 7
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: kms:*
            Resource: "*"
          - Effect: Allow
            Principal: {AWS: "*"}
            Action: ["kms:Decrypt", "kms:GenerateDataKey*"]
            Resource: "*"
            Condition:
              StringEquals:
                kms:CallerAccount: !Ref AWS::AccountId
                kms:ViaService: !Sub sns.${AWS::Region}.amazonaws.com
          - Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: ["kms:Decrypt", "kms:GenerateDataKey*"]
            Resource: "*"
            Condition: {StringEqualsIfExists: {"aws:SourceAccount": !Ref "AWS::AccountId"}}

  AdviceTopic:
    Type: AWS::SNS::Topic
    Properties: {KmsMasterKeyId: !Ref TopicKey}

  # Readers of the first release refuse a kind that it did not have, so those come here.
  MoreAdviceTopic:
    Type: AWS::SNS::Topic
    Properties: {KmsMasterKeyId: !Ref TopicKey}

  PeopleTopic:
    Type: AWS::SNS::Topic
    Properties: {KmsMasterKeyId: !Ref TopicKey, DisplayName: kube-sunset}

  AdviceSubscription:
    Type: AWS::SNS::Subscription
    Properties:
      TopicArn: !Ref AdviceTopic
      Protocol: sqs
      Endpoint: !GetAtt AdviceQueue.Arn
      RawMessageDelivery: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn}

  AllAdviceSubscription:
    Type: AWS::SNS::Subscription
    Properties:
      TopicArn: !Ref AdviceTopic
      Protocol: sqs
      Endpoint: !GetAtt AllAdviceQueue.Arn
      RawMessageDelivery: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn}

  MoreAdviceSubscription:
    Type: AWS::SNS::Subscription
    Properties:
      TopicArn: !Ref MoreAdviceTopic
      Protocol: sqs
      Endpoint: !GetAtt AllAdviceQueue.Arn
      RawMessageDelivery: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn}

  EmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties: {TopicArn: !Ref PeopleTopic, Protocol: email, Endpoint: !Ref Email}

  # ---- Alarms

  FailureAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub A function of ${AWS::StackName} failed. Run kube-sunset doctor --stack ${AWS::StackName}.
      AlarmActions: [!Ref PeopleTopic]
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      Metrics:
        - {Id: failures, Expression: SUM(METRICS())}
        - Id: analyses
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 3600
            Metric:
              Namespace: KubeSunset
              MetricName: AnalysisFailed
              Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
        - Id: analyze
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 3600
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Sub "${AWS::StackName}-analyze"}]
        - Id: node_events
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 3600
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Sub "${AWS::StackName}-node-events"}]
        - Id: refresh_catalog
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 3600
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Sub "${AWS::StackName}-refresh-catalog"}]
        - Id: send_digest
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 3600
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Sub "${AWS::StackName}-send-digest"}]
        - Id: notify_slack
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 3600
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Sub "${AWS::StackName}-notify-slack"}]

  RequestDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A cluster's analysis failed three times.
      AlarmActions: [!Ref PeopleTopic]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt RequestDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching

  DeliveryDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event or a message could not be delivered.
      AlarmActions: [!Ref PeopleTopic]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeliveryDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching

  NoRecentRunAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub No analysis has succeeded lately. Run kube-sunset doctor --stack ${AWS::StackName}.
      AlarmActions: [!Ref PeopleTopic]
      Namespace: KubeSunset
      MetricName: Analysed
      Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: !Ref AlarmAfterHours
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching

Outputs:
  NextStep:
    Value: !Sub kubectl apply -f deploy/cluster-role.yaml && kube-sunset doctor --stack ${AWS::StackName}
  AnalyzeRoleArn:
    Description: The principal that reads the clusters of this account.
    Value: !GetAtt AnalyzeRole.Arn
  NodeEventsRoleArn:
    Description: The principal that finds which cluster an event is about.
    Value: !GetAtt NodeEventsRole.Arn
  RefreshCatalogRoleArn:
    Description: The principal that reads Savings Plans and reservations.
    Value: !GetAtt RefreshCatalogRole.Arn
  AllAdviceQueueUrl:
    Description: Receives every message, as JSON.
    Value: !Ref AllAdviceQueue
  AdviceQueueUrl:
    Description: Receives the messages of AdviceTopicArn alone.
    Value: !Ref AdviceQueue
  AdviceTopicArn:
    Description: Publishes the kinds sunset, eviction, withdrawn, rightsize and expand, as JSON.
    Value: !Ref AdviceTopic
  MoreAdviceTopicArn:
    Description: Publishes every other kind.
    Value: !Ref MoreAdviceTopic
  PeopleTopicArn:
    Description: Subscribe more e-mail addresses to it.
    Value: !Ref PeopleTopic
  BucketName:
    Value: !Ref Bucket
  TableName:
    Value: !Ref Table

AWSTemplateFormatVersion: "2010-09-09"
Description: Lets a kube-sunset stack in another account read this account's clusters. One per account.

Parameters:
  AnalyzeRoleArn:
    Type: String
    Description: The output of that name of the kube-sunset stack.
  NodeEventsRoleArn:
    Type: String
    Description: The output of that name of the kube-sunset stack.
  RefreshCatalogRoleArn:
    Type: String
    Default: ""
    Description: The output of that name, to read this account's Savings Plans and reservations.
  CostExplorer:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Let a stack that has CostExplorer set make its paid call in this account.
  ClusterName:
    Type: String
    Default: ""
    Description: An EKS cluster in this account and region, to add an access entry to.

Conditions:
  HasCluster: !Not [!Equals [!Ref ClusterName, ""]]
  HasCommitments: !Not [!Equals [!Ref RefreshCatalogRoleArn, ""]]
  HasCostExplorer: !Equals [!Ref CostExplorer, "true"]

Resources:
  ReaderRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: kube-sunset-reader
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              AWS:
                - !Ref AnalyzeRoleArn
                - !Ref NodeEventsRoleArn
                - !If [HasCommitments, !Ref RefreshCatalogRoleArn, !Ref "AWS::NoValue"]
            Action: sts:AssumeRole
      Policies:
        - PolicyName: read
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*
              - Effect: Allow
                Action: eks:DescribeNodegroup
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:nodegroup/*
              - Effect: Allow
                Action:
                  - ec2:DescribeInstances
                  - ec2:DescribeInstanceStatus
                  - ec2:DescribeInstanceTypeOfferings
                  - ec2:DescribeSubnets
                  - autoscaling:DescribeAutoScalingGroups
                Resource: "*"
              - !If
                - HasCommitments
                - Effect: Allow
                  Action:
                    - ec2:DescribeReservedInstances
                    - savingsplans:DescribeSavingsPlanRates
                    - savingsplans:DescribeSavingsPlans
                  Resource: "*"
                - !Ref AWS::NoValue
              - !If
                - HasCostExplorer
                - {Effect: Allow, Action: "ce:GetSavingsPlansCoverage", Resource: "*"}
                - !Ref AWS::NoValue

  AccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: HasCluster
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt ReaderRole.Arn
      KubernetesGroups: [kube-sunset-readers]

Outputs:
  ReaderRoleArn:
    Description: The principal for the access entries of this account's other clusters.
    Value: !GetAtt ReaderRole.Arn

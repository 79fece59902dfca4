AWSTemplateFormatVersion: "2010-09-09"
Description: Forwards EC2 events to a kube-sunset stack elsewhere. One per account and region.

Parameters:
  StackAccountId:
    Type: String
    AllowedPattern: "[0-9]{12}"
    Description: The account of the kube-sunset stack.
  StackRegion:
    Type: String
    Description: The region of the kube-sunset stack.

Resources:
  Forward:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2, aws.autoscaling]
        detail-type:
          - EC2 Instance State-change Notification
          - EC2 Spot Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Instance Launch Successful
          - EC2 Instance Launch Unsuccessful
          - EC2 Instance Terminate Successful
          - EC2 Instance Terminate Unsuccessful
      Targets:
        - Id: kube-sunset
          Arn: !Sub arn:${AWS::Partition}:events:${StackRegion}:${StackAccountId}:event-bus/default
          RoleArn: !GetAtt ForwardRole.Arn

  ForwardRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${StackRegion}:${StackAccountId}:event-bus/default

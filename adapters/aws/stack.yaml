AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Lets a fleetgraph server run Kubernetes clusters in this account. Creates an IAM user with an
  access key (give UserName) or a role (give RoleName, TrustedArn and ExternalId), and the nodes'
  instance profile.

Parameters:
  InstanceProfileName:
    Type: String
    Description: The instance profile for nodes.
    AllowedPattern: '[\w+=,.@-]{1,128}'
  UserName:
    Type: String
    Description: The IAM user to create. Leave it empty to create a role.
    Default: ""
    AllowedPattern: '[\w+=,.@-]{0,64}'
  RoleName:
    Type: String
    Description: The role that the server assumes. Unused with a UserName.
    Default: fleetgraph
    AllowedPattern: '[\w+=,.@-]{1,64}'
  TrustedArn:
    Type: String
    Description: The server's broker identity, which may assume the role.
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:[\w+=,.@/-]+)?'
  ExternalId:
    Type: String
    Description: The provider secret's external id.
    Default: ""
    AllowedPattern: '[\w+=,.@:/-]*'

Rules:
  RoleIsFullyDescribed:
    RuleCondition: !Equals [!Ref UserName, ""]
    Assertions:
      - AssertDescription: Without a UserName, give TrustedArn and ExternalId.
        Assert: !And
          - !Not [!Equals [!Ref TrustedArn, ""]]
          - !Not [!Equals [!Ref ExternalId, ""]]

Conditions:
  WithRole: !Equals [!Ref UserName, ""]
  WithUser: !Not [!Equals [!Ref UserName, ""]]

Resources:
  # The server changes only what carries the tag fleetgraph-installation, and can set that tag only
  # while creating. It cannot write to IAM, and the only role it can pass is the nodes'.
  ManageClustersPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: !Sub ${AWS::StackName}-manage-clusters
      Description: What a fleetgraph server needs to create, scale and delete its own clusters.
      Users: !If [WithUser, [!Ref ServerUser], !Ref AWS::NoValue]
      Roles: !If [WithRole, [!Ref ServerRole], !Ref AWS::NoValue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Describe
            Effect: Allow
            Action:
              - ec2:DescribeAccountAttributes
              - ec2:DescribeAddresses
              - ec2:DescribeAvailabilityZones
              - ec2:DescribeImages
              - ec2:DescribeInstanceTypeOfferings
              - ec2:DescribeInstanceTypes
              - ec2:DescribeInstances
              - ec2:DescribeInternetGateways
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeRegions
              - ec2:DescribeRouteTables
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
              - ec2:DescribeVolumes
              - ec2:DescribeVpcs
              - elasticloadbalancing:DescribeListeners
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
              - ssm:DescribeParameters
            Resource: "*"
          - Sid: CreateTagged
            Effect: Allow
            Action:
              - ec2:AllocateAddress
              - ec2:CreateInternetGateway
              - ec2:CreateVpc
              - elasticloadbalancing:CreateLoadBalancer
              - elasticloadbalancing:CreateTargetGroup
            Resource: "*"
            Condition:
              "Null": {aws:RequestTag/fleetgraph-installation: "false"}
          # The next two cover the new resource. ManageOwn covers the VPC or subnet it goes into.
          - Sid: CreateTaggedInVpc
            Effect: Allow
            Action:
              - ec2:CreateRouteTable
              - ec2:CreateSecurityGroup
              - ec2:CreateSubnet
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:*:*:route-table/*
              - !Sub arn:${AWS::Partition}:ec2:*:*:security-group/*
              - !Sub arn:${AWS::Partition}:ec2:*:*:subnet/*
            Condition:
              "Null": {aws:RequestTag/fleetgraph-installation: "false"}
          - Sid: LaunchTagged
            Effect: Allow
            Action: ec2:RunInstances
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:*:*:instance/*
              - !Sub arn:${AWS::Partition}:ec2:*:*:network-interface/*
              - !Sub arn:${AWS::Partition}:ec2:*:*:spot-instances-request/*
              - !Sub arn:${AWS::Partition}:ec2:*:*:volume/*
            Condition:
              "Null": {aws:RequestTag/fleetgraph-installation: "false"}
          - Sid: LaunchFromImages
            Effect: Allow
            Action: ec2:RunInstances
            Resource: !Sub arn:${AWS::Partition}:ec2:*::image/*
          - Sid: TagNewEc2
            Effect: Allow
            Action: ec2:CreateTags
            Resource: "*"
            Condition:
              "Null": {ec2:CreateAction: "false"}
          - Sid: TagNewLoadBalancing
            Effect: Allow
            Action: elasticloadbalancing:AddTags
            Resource: "*"
            Condition:
              "Null": {elasticloadbalancing:CreateAction: "false"}
          - Sid: ManageOwn
            Effect: Allow
            Action:
              - ec2:AssociateAddress
              - ec2:AssociateRouteTable
              - ec2:AttachInternetGateway
              - ec2:AuthorizeSecurityGroupIngress
              - ec2:CreateRoute
              - ec2:CreateRouteTable
              - ec2:CreateSecurityGroup
              - ec2:CreateSubnet
              - ec2:DeleteInternetGateway
              - ec2:DeleteNetworkInterface
              - ec2:DeleteRouteTable
              - ec2:DeleteSecurityGroup
              - ec2:DeleteSubnet
              - ec2:DeleteVolume
              - ec2:DeleteVpc
              - ec2:DetachInternetGateway
              - ec2:DisassociateAddress
              - ec2:GetConsoleOutput
              - ec2:GetSecurityGroupsForVpc
              - ec2:ReleaseAddress
              - ec2:RevokeSecurityGroupIngress
              - ec2:RunInstances
              - ec2:TerminateInstances
              - elasticloadbalancing:CreateListener
              - elasticloadbalancing:DeleteLoadBalancer
              - elasticloadbalancing:DeleteTargetGroup
              - elasticloadbalancing:DeregisterTargets
              - elasticloadbalancing:ModifyLoadBalancerAttributes
              - elasticloadbalancing:ModifyTargetGroupAttributes
              - elasticloadbalancing:RegisterTargets
              - elasticloadbalancing:SetSubnets
            Resource: "*"
            Condition:
              "Null": {aws:ResourceTag/fleetgraph-installation: "false"}
          - Sid: DeliverJoinSecrets
            Effect: Allow
            Action:
              - ssm:AddTagsToResource
              - ssm:DeleteParameter
              - ssm:ListTagsForResource
              - ssm:PutParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:parameter/fleetgraph/*
          - Sid: FindPublicImages
            Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:*::parameter/aws/service/*
          # This action has no resource. The login that it gives may do only what PullCharts allows.
          - Sid: LogInToRegistry
            Effect: Allow
            Action: ecr:GetAuthorizationToken
            Resource: "*"
          - Sid: PullCharts
            Effect: Allow
            Action:
              - ecr:BatchGetImage
              - ecr:GetDownloadUrlForLayer
              - ecr:ListImages
            Resource: !Sub arn:${AWS::Partition}:ecr:*:*:repository/*
          - Sid: FindNodeProfile
            Effect: Allow
            Action: iam:GetInstanceProfile
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/${InstanceProfileName}
          - Sid: PassNodeRole
            Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt NodeRole.Arn
            Condition:
              StringEquals: {iam:PassedToService: ec2.amazonaws.com}
          # AWS creates these itself for an account's first load balancer and first spot instance.
          - Sid: FirstUseOfServices
            Effect: Allow
            Action: iam:CreateServiceLinkedRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/*
            Condition:
              StringEquals:
                iam:AWSServiceName: [elasticloadbalancing.amazonaws.com, spot.amazonaws.com]

  # Only in this account's buckets, and only below a folder named fleetgraph-backups.
  KeepBackupsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: !Sub ${AWS::StackName}-keep-backups
      Description: What a fleetgraph server needs to keep clusters' backups in S3.
      Users: !If [WithUser, [!Ref ServerUser], !Ref AWS::NoValue]
      Roles: !If [WithRole, [!Ref ServerRole], !Ref AWS::NoValue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: KeepBackups
            Effect: Allow
            Action:
              - s3:DeleteObject
              - s3:GetObject
              - s3:PutObject
            Resource: !Sub arn:${AWS::Partition}:s3:::*/fleetgraph-backups/*
            Condition:
              StringEquals:
                s3:ResourceAccount: !Sub ${AWS::AccountId}
          - Sid: ListBackups
            Effect: Allow
            Action: s3:ListBucket
            Resource: !Sub arn:${AWS::Partition}:s3:::*
            Condition:
              StringEquals:
                s3:ResourceAccount: !Sub ${AWS::AccountId}
              StringLike:
                s3:prefix: [fleetgraph-backups/*, "*/fleetgraph-backups/*"]

  ServerUser:
    Type: AWS::IAM::User
    Condition: WithUser
    Properties:
      UserName: !Ref UserName

  ServerAccessKey:
    Type: AWS::IAM::AccessKey
    Condition: WithUser
    Properties:
      UserName: !Ref ServerUser

  # Not an output, which everybody who may describe stacks could read.
  ServerAccessKeySecret:
    Type: AWS::SecretsManager::Secret
    Condition: WithUser
    Properties:
      Name: !Sub ${AWS::StackName}-access-key
      Description: The access key to put in the fleetgraph provider secret.
      SecretString: !Sub
        - '{"accessKey": "${Id}", "secretKey": "${Secret}"}'
        - Id: !Ref ServerAccessKey
          Secret: !GetAtt ServerAccessKey.SecretAccessKey

  ServerRole:
    Type: AWS::IAM::Role
    Condition: WithRole
    Properties:
      RoleName: !Ref RoleName
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Ref TrustedArn}
            Condition:
              StringEquals: {sts:ExternalId: !Ref ExternalId}

  # All nodes share this role, so each may read only the parameters tagged with its own ARN.
  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {Service: ec2.amazonaws.com}
      Policies:
        - PolicyName: read-own-join-secrets
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:parameter/fleetgraph/*
                Condition:
                  StringEquals:
                    aws:ResourceTag/fleetgraph-instance: ${ec2:SourceInstanceARN}

  NodeInstanceProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: !Ref InstanceProfileName
      Roles: [!Ref NodeRole]

Outputs:
  AccessKeySecretName:
    Condition: WithUser
    Description: Open this secret in Secrets Manager and copy both values to the provider secret.
    Value: !Sub ${AWS::StackName}-access-key
  RoleArn:
    Condition: WithRole
    Description: The role that the server assumes.
    Value: !GetAtt ServerRole.Arn

# The named text of the JSON object on standard input.
field() { tr -d '\n' | sed -nE 's/.*"'"$1"'" *: *"([^"]*)".*/\1/p' | sed 's,\\/,/,g'; }

# Credentials reach curl on standard input, where no process list shows them.
fetch_secret() {
  local url=$METADATA_URL/latest token profile keys
  token=$(ask -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$url/api/token") || return
  token="X-aws-ec2-metadata-token: $token"
  url+=/meta-data/iam/security-credentials/
  profile=$(ask -H @- "$url" <<<"$token") || return
  keys=$(ask -H @- "$url$profile" <<<"$token") || return
  printf 'user "%s:%s"\nheader "X-Amz-Security-Token: %s"\n' "$(field AccessKeyId <<<"$keys")" \
    "$(field SecretAccessKey <<<"$keys")" "$(field Token <<<"$keys")" |
    curl -fsS -m 10 -K - --aws-sigv4 "aws:amz:$REGION:ssm" \
      -H 'Content-Type: application/x-amz-json-1.1' -H 'X-Amz-Target: AmazonSSM.GetParameter' \
      -d "{\"Name\":\"$SECRET_NAME\",\"WithDecryption\":true}" "$SSM_URL/" | field Value
}

fetch_secret() {
  ask -H 'Metadata-Flavor: Google' "$METADATA_URL/computeMetadata/v1/instance/attributes/$SECRET_NAME"
}

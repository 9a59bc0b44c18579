const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const PROVIDERS: Record<string, string> = {
  aws: "AWS",
  gcp: "Google Cloud",
  hosted: "Hosted",
  byok: "Attached",
};
const KINDS: Record<string, string> = {
  BYOKCluster: "Cluster",
  CloudProviderSecret: "Secret",
  ClusterBackup: "Backup",
  ClusterPlugin: "Plugin",
  DomainEntry: "Domain",
  FleetUpgrade: "Fleet upgrade",
  GlobalVPN: "VPN",
  GlobalVPNDevice: "Device",
  HelmRelease: "Release",
  InstalledRelease: "Helm release",
  MirrorRule: "Mirror rule",
  NodePool: "Pool",
  PersistentVolume: "Volume",
  PersistentVolumeClaim: "Claim",
  TlsCertificate: "Certificate",
};

export function formatCount(count: number) {
  return count.toLocaleString("en", { maximumFractionDigits: 1 });
}

export function formatBytes(bytes?: number | null) {
  if (bytes === null || bytes === undefined) return undefined;
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return `${formatCount(bytes / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

export function formatProvider(provider: string) {
  return PROVIDERS[provider] ?? provider;
}

/** Any JSON value, with text unquoted. */
export function formatValue(value: unknown) {
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}

export function formatKind(kind: string) {
  return KINDS[kind] ?? kind;
}

import { encode } from "uqr";
import { DeviceConfigDocument } from "../api/generated";
import { useQuery } from "../api/useQuery";
import { Copyable } from "../ui/Copyable";
import { decodeBase64, saveFile } from "../ui/files";
import { Loaded, Notice } from "../ui/states";

export function DeviceConfig({ vpn, name }: { vpn: string; name: string }) {
  return (
    <Loaded query={useQuery(DeviceConfigDocument, { vpn, name })}>
      {({ device, vpn: network }) => {
        if (!device?.wireguardConfig) {
          return (
            <Notice tone="warning">
              The device exists, but has no configuration yet.{" "}
              {device?.wireguardConfigUnavailableReason}
            </Notice>
          );
        }
        const config = decodeBase64(device.wireguardConfig.value);
        // wg-quick names the interface after the file.
        const fileName = `${network?.wgInterface ?? name}.conf`;
        return (
          <>
            <p>
              {device.bringsOwnKey
                ? "Put your private key into this file."
                : "Scan this in the WireGuard app, or use the file. Both hold the private key."}
            </p>
            {!device.bringsOwnKey && <QrCode text={config} />}
            <Copyable label="Configuration" text={config} />
            <p>
              <button onClick={() => saveFile(fileName, config)}>Download {fileName}</button>
            </p>
          </>
        );
      }}
    </Loaded>
  );
}

function QrCode({ text }: { text: string }) {
  const { data, size } = encode(text, { border: 4 });
  const squares = data.flatMap((row, y) =>
    row.map((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : "")),
  );
  return (
    <svg
      className="qr"
      role="img"
      aria-label="QR code"
      viewBox={`0 0 ${size} ${size}`}
      shapeRendering="crispEdges"
    >
      <path d={squares.join("")} />
    </svg>
  );
}

import { useEffect, useState } from "react";
import { send } from "../api/client";
import { ROOT } from "../api/serverRoot";
import { signIn } from "../api/session";
import { SecretField } from "../forms/fields";
import { Form } from "../forms/Form";
import { Notice } from "../ui/states";
import logo from "./logo.svg?no-inline";

interface Provider {
  name: string;
  loginUrl: string;
}

export function SignIn({ reason }: { reason?: string }) {
  const [providers, setProviders] = useState<Provider[]>([]);
  useEffect(() => {
    // Tokens work without the list, and signing in with one reports a server that is down.
    send<Provider[]>("GET", "auth/providers").then(setProviders, () => {});
  }, []);
  const page = `/${location.pathname.slice(ROOT.length)}${location.search}`;
  const comeBack = new URLSearchParams({ next: page }).toString();

  return (
    <div className="card sign-in">
      <title>Sign in · fleetgraph</title>
      <img src={logo} alt="" width={36} height={36} />
      <h1>Sign in to fleetgraph</h1>
      {reason && <Notice tone="warning">{reason}</Notice>}
      {providers.map(({ name, loginUrl }) => (
        <a key={loginUrl} className="button" href={`${loginUrl}?${comeBack}`}>
          Continue with {name}
        </a>
      ))}
      <Form submit="Sign in" action={(values) => signIn({ token: values.text("token") })}>
        <SecretField
          name="token"
          label="Token"
          required
          hint={
            <>
              Ask an admin for one, or run <code>fleetgraph token create</code> on the server.
            </>
          }
        />
      </Form>
    </div>
  );
}

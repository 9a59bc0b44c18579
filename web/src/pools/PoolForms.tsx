import { useState } from "react";
import { mutate } from "../api/client";
import {
  CreatePoolDocument,
  UpdatePoolDocument,
  type NodePoolSpecIn,
  type PoolFragment,
} from "../api/generated";
import type { Cloud } from "../clusters/CloudFields";
import { DialogButton } from "../forms/Dialog";
import { NameFields, NumberField, TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";

const TYPE_PATHS = { aws: "spec.aws.ec2Pool.instanceType", gcp: "spec.gcp.machineType" };

function SizeFields({ minCount, maxCount }: { minCount: number; maxCount: number }) {
  return (
    <div className="field-row">
      <NumberField
        name="spec.minCount"
        label="Minimum machines"
        min={0}
        defaultValue={minCount}
        required
      />
      <NumberField
        name="spec.maxCount"
        label="Maximum machines"
        min={0}
        defaultValue={maxCount}
        required
        hint="The pool grows when pods do not fit."
      />
    </div>
  );
}

function sizeOf(values: FormValues) {
  return {
    minCount: values.number("spec.minCount") ?? 0,
    maxCount: values.number("spec.maxCount") ?? 0,
  };
}

function machinesOf(values: FormValues, cloud: Cloud): Pick<NodePoolSpecIn, Cloud> {
  const availabilityZone = values.text(`spec.${cloud}.availabilityZone`);
  const type = values.text(TYPE_PATHS[cloud]);
  return cloud === "gcp"
    ? { gcp: { availabilityZone, machineType: type, poolType: "STANDARD" } }
    : {
        aws: {
          availabilityZone,
          poolType: "ec2",
          nvidiaGpuEnabled: false,
          ec2Pool: { instanceType: type },
        },
      };
}

export function AddPool({ clusterName, cloud }: { clusterName: string; cloud: Cloud }) {
  const add = (values: FormValues) =>
    mutate(CreatePoolDocument, {
      clusterName,
      pool: {
        ...values.names(),
        spec: { cloudProvider: cloud, ...sizeOf(values), ...machinesOf(values, cloud) },
      },
    });
  return (
    <DialogButton label="Add pool" look="primary">
      <Form submit="Add" action={add}>
        <NameFields />
        <div className="field-row">
          <TextField
            name={TYPE_PATHS[cloud]}
            label="Machine type"
            defaultValue={cloud === "aws" ? "t3.medium" : "e2-standard-2"}
            required
          />
          <TextField
            name={`spec.${cloud}.availabilityZone`}
            label="Zone"
            placeholder="Any that offers it"
          />
        </div>
        <SizeFields minCount={1} maxCount={3} />
      </Form>
    </DialogButton>
  );
}

export function ScalePool({ pool }: { pool: PoolFragment }) {
  return (
    <DialogButton label="Scale" subject={pool.metadata.name} look="link">
      <ScaleForm pool={pool} />
    </DialogButton>
  );
}

function ScaleForm(props: { pool: PoolFragment }) {
  // As it was when the form opened, so that somebody else's change since then is a conflict.
  const [{ clusterName, displayName, metadata, spec, recordVersion }] = useState(props.pool);
  const scale = (values: FormValues) =>
    mutate(UpdatePoolDocument, {
      clusterName,
      version: recordVersion,
      pool: {
        displayName,
        metadata,
        spec: { cloudProvider: spec.cloudProvider, ...sizeOf(values) },
      },
    });
  return (
    <Form submit="Scale" action={scale}>
      <SizeFields minCount={spec.minCount} maxCount={spec.maxCount} />
    </Form>
  );
}

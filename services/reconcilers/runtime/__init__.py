"""What every reconciler runs on. It knows no particular kind of record.

Workers (`controller`). A `Reconciler` describes one kind, and its `Controller` keeps one worker for
each record. The worker calls the reconciler with the record's present state, never with an event:
when a caller changes the record or one that it follows, and after the pause that the last run
returned. The supervisor passes on changes, and a periodic resync catches any that were missed.

Leases (`share`). A worker runs only while it holds the record's lease, which keeps two replicas off
one record. Every write checks the lease in its transaction, so a replica that has lost it can
store nothing.

Jobs (`job`). One run is a `Job`: a working copy of one version of the record, which `publish`
stores, and `write` and `act` for changes to other records. If the record has changed meanwhile,
`Superseded` ends the run and the next one starts from the new version.

Steps (`steps`). A run is a list of named steps, each of which can be repeated after a crash. A step
ends with an `Outcome`, which it returns or, from deeper down, raises in a `StopStep`.
`Steps.report` shows an outcome as the step's check; readiness and events follow from the checks.

Retries. A reconciler chooses its own pause between runs. Within them, `Steps.run` spaces the
attempts of one step, so that a record can be looked at often without repeating outside calls.
The controller retries a run that raised, with a back-off.
"""

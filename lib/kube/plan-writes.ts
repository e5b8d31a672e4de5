import type { Translation } from "../../translators/translation.js";
import { Applier } from "./applier.js";
import { keyOf } from "./cached-object.js";
import type { Connection } from "./connection.js";
import { gatewayStandings } from "./gateway-standing.js";
import { createPortTablePlanner } from "./port-table-writer.js";
import { findEntry, type Reflector } from "./reflector.js";
import { withRefusal } from "./refusal-status.js";
import { judgeServices } from "./service-judge.js";
import { createStatusPlanner } from "./status-writer.js";
import type { Write } from "./write-queue.js";

interface Wanted extends Pick<Translation, "boundPorts"> {
  statuses?: Readonly<Translation["statuses"]>;
  kubernetes?: Readonly<Translation["kubernetes"]>;
}

/** Gives a function that lists the writes which a translation still needs. `onChange` says that it should run again. */
export function createWritePlanner(
  connection: Connection,
  reflectors: readonly Reflector[],
  controllerName: string,
  onChange: () => void,
): (wanted: Wanted) => Write[] {
  const planStatuses = createStatusPlanner(connection, reflectors, controllerName);
  const applier = new Applier(connection, controllerName, onChange);
  const planPortTable = createPortTablePlanner(connection, onChange);

  return ({ statuses = [], kubernetes: objects, boundPorts }) => {
    const standingOf = gatewayStandings(connection, reflectors, statuses);
    if (!objects) return planStatuses(statuses, standingOf);
    // The watch is ahead of the translation. An owner that has a status is of a kind that we watch.
    const isLeaving = (owner: string) => {
      const entry = findEntry(reflectors, owner);
      if (!entry) return statuses.some((each) => keyOf(each) === owner);
      return entry.object.metadata.deletionTimestamp !== undefined;
    };
    const applies = applier.plan(objects, isLeaving, judgeServices(connection, standingOf, boundPorts !== undefined));
    const amended = statuses.map((each) => withRefusal(each, applier.refusalOf(keyOf(each))));
    // Without the wait, each new leader would turn a refused owner's status true and then false again.
    const due = planStatuses(amended, standingOf).filter(({ key }) => !applier.isUntried(key));
    return [...planPortTable(boundPorts), ...applies, ...due];
  };
}

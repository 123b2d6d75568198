// An auction closes on time, unless a late bid extends it or the seller withdraws the lot.

import { type Duehook, orThrow } from "./client.js";
import type { Handler } from "./receiver.js";

const DURATION = "30m";
const TIME_TO_ANSWER_A_BID = "2m";

const keyOf = (lot: string) => ({ path: { key: `lots/${lot}` } });

export class Auction {
  /** A set, because a webhook may come twice and a lot closes once. */
  readonly closed = new Set<string>();

  constructor(private readonly duehook: Duehook) {}

  /** For the receiver of the destination `auction`. */
  readonly onClosing: Handler = (event) => {
    this.closed.add((event as { lot: string }).lot);
    return 204;
  };

  async open(lot: string): Promise<void> {
    // The signature covers the body, so that is where the lot's name goes.
    const body = { to: "auction", delay: DURATION, json: { lot } };
    orThrow(await this.duehook.PUT("/v1/expiries/{key}", { params: keyOf(lot), body }));
  }

  /** Returns when the lot closes now, or nothing if the bid came too late. */
  async bid(lot: string): Promise<Date | undefined> {
    // Without `before_due`, a bid would count for as long as the closing webhook is delayed.
    const request = { params: keyOf(lot), body: { delay: TIME_TO_ANSWER_A_BID, before_due: true } };
    const answer = await this.duehook.POST("/v1/expiries/{key}/extend", request);
    if (answer.error?.code === "already_due" || answer.error?.code === "wrong_state") return;
    return new Date(orThrow(answer).run_at);
  }

  /** Returns whether that was in time. */
  async withdraw(lot: string): Promise<boolean> {
    const answer = await this.duehook.DELETE("/v1/expiries/{key}", { params: keyOf(lot) });
    return answer.error?.code !== "wrong_state" && orThrow(answer).state === "cancelled";
  }
}

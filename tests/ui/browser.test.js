import { scenarios } from "./scenarios.js";
import { playAll } from "./scene.js";

playAll("one node", scenarios, { url: process.env.DUEHOOK_URL });

<?php
spin_for(MS);
